/* An operation with room for its reply. On a store thread it owns copies of everything, so its
 * caller can give up on it at any moment. What it holds counts towards `max_buffered`. */
#pragma once

#include "base/arena.h"
#include "base/budget.h"
#include "store/driver.h"

struct call {
    struct store_op op;
    struct store_reply reply;
    struct list link; /* in a queue or a batch */
    bool postponed;   /* it did not run, and goes back to the front of the queue */

    struct arena arena;
    struct buffer page;
    struct budget_hold hold;
    size_t room; /* left in its own allocation */
    bool owns_input;

    /* For threaded.c. */
    struct store_op *original;
    struct threaded_session *session; /* null once the caller has given up */
    enum {
        CALL_WAITING,
        CALL_RUNNING,
        CALL_FINISHED
    } state;
};

/* Borrows the operation's bytes until call_copy_input(), so a long queue holds no copies. */
struct call *call_new(struct store_op *op);
void call_copy_input(struct call *call);
void call_free(struct call *call);

/* Before it runs again. */
void call_clear_reply(struct call *call);

/* For a store whose cursors are numbers. Leaves `number` alone at a scan's start. False if it has
 * failed the call. */
bool call_read_cursor(struct call *call, int64_t *number);

/* These fill in the reply, and copy what they are given. */
void call_set_current(struct call *call, struct slice value, int64_t remaining_ms);
void call_add_to_page(struct call *call, struct store_entry entry);
void call_fail(struct call *call, bool may_have_landed, const char *failure);
