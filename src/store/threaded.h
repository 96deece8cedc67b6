/* Makes a driver of a store whose functions block, by running them on threads of its own. The
 * timeout holds even when they hang. */
#pragma once

#include "store/call.h"

/* Each thread has a context of its own, which it alone uses. */
struct threaded_backend {
    const char *thread_name;
    size_t max_batch;
    /* Fills in the reply of each call, or postpones it. */
    void (*run)(void *context, struct list *calls);
    /* Optional. Runs after each batch's replies have left, and when the milliseconds that it last
     * returned have passed. */
    int64_t (*maintain)(void *context);
    void (*close)(void *context);
};

/* Starts a thread for each context, and takes them over. */
struct store *threaded_open(const struct threaded_backend *backend, void *const *contexts,
                            size_t count);

void threaded_close(struct store *base);
struct store_session *threaded_session_new(struct store *store, struct loop *loop);
void threaded_session_free(struct store_session *base);
void threaded_submit(struct store_session *base, struct store_op *op);
enum store_progress threaded_give_up(struct store_op *op, struct error *timeout);

#define THREADED_DRIVER(check_function, open_function) \
    {.check = (check_function),                        \
     .open = (open_function),                          \
     .close = threaded_close,                          \
     .session_new = threaded_session_new,              \
     .session_free = threaded_session_free,            \
     .submit = threaded_submit,                        \
     .give_up = threaded_give_up}
