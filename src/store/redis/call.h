/* One operation on its way through a session. */
#pragma once

#include "store/redis/session.h"

enum redis_stage {
    REDIS_UNSENT, /* or sent and refused: nothing has changed */
    REDIS_SENT,
    REDIS_APPLIED /* on the primary, but no replica has acknowledged it */
};

struct redis_call {
    /* Its link also holds the call's place in whichever queue it waits in. */
    struct redis_pending pending;
    struct list rest_of_group; /* calls that went out in this one's command */
    struct redis_session *session;
    struct store_op *op; /* null once given up on, while the reply is still due */
    enum redis_stage stage;
    enum redis_lane lane;
    size_t size; /* what it counts for in its lane while its reply is due */
    bool needs_wait;
    bool goes_alone; /* neither staged nor in a group */
    bool is_fresh;   /* a replica has acknowledged a write that this read made first */

    struct redis_node *redirect; /* overrules the map */
    bool asking;
    uint8_t hops;     /* immediate retries since it was last parked */
    char *last_error; /* why it has not succeeded so far, or null */
    char *refusal;    /* why an insert may not write; it then only looks for a value */
};

/* The driver's `submit` and `give_up`. */
void redis_call_submit(struct store_session *base, struct store_op *op);
enum store_progress redis_call_give_up(struct store_op *op, struct error *timeout);

/* The key of an id. Valid until the next call of this function. */
struct slice redis_key(struct redis_session *session, const struct store_id *id);

static inline struct redis_call *redis_call_of(struct list *link)
{
    return link ? CONTAINER_OF(link, struct redis_call, pending.link) : nullptr;
}

/* Removes and returns a queue's first call, or null. */
static inline struct redis_call *redis_call_shift(struct list *queue)
{
    return redis_call_of(list_shift(queue));
}

static inline void redis_call_queue(struct redis_call *call, struct list *queue)
{
    list_append(queue, &call->pending.link);
}

static inline bool redis_call_writes(const struct redis_call *call)
{
    return call->op->verb != STORE_GET && call->op->verb != STORE_SCAN && !call->refusal;
}

/* Whether the call is a read that is, for now, only a write for a replica to acknowledge. */
static inline bool redis_call_touches(const struct redis_call *call)
{
    return call->needs_wait && call->op->verb == STORE_GET;
}

/* These take a call that is in no queue. The first two free it. */

void redis_call_complete(struct redis_call *call, const struct store_reply *reply);

/* FAILED or UNKNOWN, as its stage says. */
void redis_call_fail(struct redis_call *call, const char *failure);

/* Routes an unsent call again, at once or after a pause. */
void redis_call_retry(struct redis_call *call, const char *last_error);
void redis_call_park(struct redis_call *call, const char *last_error);

void redis_call_free(struct redis_call *call);

/* These two empty a queue of calls. */
void redis_calls_fail(struct list *queue, const char *failure);
void redis_calls_reroute(struct redis_session *session, struct list *queue);

/* Routes the parked calls again. */
void redis_calls_wake(struct redis_session *session);

/* Cancels the redirections to `node`. */
void redis_calls_forget(struct redis_session *session, const struct redis_node *node);
