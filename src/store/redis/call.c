#include "store/redis/call.h"

#include "base/freelist.h"
#include "base/text.h"

enum {
    /* Nodes that disagree about a slot send a call round in circles. */
    MAX_HOPS = 5
};

static void route_soon(struct redis_call *call)
{
    redis_call_queue(call, &call->session->unrouted);
    loop_defer(call->session->loop, &call->session->flush);
}

struct slice redis_key(struct redis_session *session, const struct store_id *id)
{
    text_hex(id->bytes, sizeof id->bytes, session->key.data + session->key.size);
    return (struct slice){session->key.data, session->key.size + REDIS_ID_DIGITS};
}

void redis_call_submit(struct store_session *base, struct store_op *op)
{
    struct redis_session *session = CONTAINER_OF(base, struct redis_session, base);
    struct redis_call *call = freelist_alloc(sizeof *call);
    *call = (struct redis_call){.session = session, .op = op};
    list_init(&call->rest_of_group);
    op->driver.call = call;
    route_soon(call);
}

void redis_call_free(struct redis_call *call)
{
    free(call->last_error);
    free(call->refusal);
    freelist_free(call);
}

void redis_call_complete(struct redis_call *call, const struct store_reply *reply)
{
    store_complete(call->op, reply);
    redis_call_free(call);
}

static bool may_have_landed(const struct redis_call *call)
{
    return call->stage != REDIS_UNSENT && redis_call_writes(call);
}

void redis_call_fail(struct redis_call *call, const char *failure)
{
    store_fail(call->op, may_have_landed(call), failure);
    redis_call_free(call);
}

static void set_last_error(struct redis_call *call, const char *last_error)
{
    if (call->last_error && strcmp(call->last_error, last_error) == 0)
        return;
    free(call->last_error);
    call->last_error = memory_check(strdup(last_error));
}

void redis_call_park(struct redis_call *call, const char *last_error)
{
    struct redis_session *session = call->session;
    call->hops = 0;
    call->is_fresh = false;
    set_last_error(call, last_error);
    redis_call_queue(call, &session->parked);
    if (!timer_running(&session->retry))
        timer_set(&session->retry, REDIS_RETRY_MS);
}

void redis_call_retry(struct redis_call *call, const char *last_error)
{
    if (++call->hops > MAX_HOPS) {
        redis_call_park(call, last_error);
        return;
    }
    call->is_fresh = false;
    set_last_error(call, last_error);
    route_soon(call);
}

static const char *why_timed_out(const struct redis_call *call)
{
    if (call->stage == REDIS_APPLIED)
        return "too few Redis replicas acknowledged a write in time (see `replicas`)";
    return call->stage == REDIS_UNSENT && call->last_error ? call->last_error
                                                           : "Redis did not reply in time";
}

enum store_progress redis_call_give_up(struct store_op *op, struct error *timeout)
{
    struct redis_call *call = op->driver.call;
    enum store_progress progress = may_have_landed(call) ? STORE_MAY_HAVE_LANDED : STORE_NOT_LANDED;
    error_set(timeout, "%s", why_timed_out(call));
    if (call->stage == REDIS_SENT) {
        /* It keeps its place, so that later replies still find their calls. */
        call->op = nullptr;
    } else {
        list_remove(&call->pending.link);
        redis_call_free(call);
    }
    return progress;
}

void redis_calls_fail(struct list *queue, const char *failure)
{
    for (struct redis_call *call; (call = redis_call_shift(queue));)
        redis_call_fail(call, failure);
}

void redis_calls_reroute(struct redis_session *session, struct list *queue)
{
    list_splice(&session->unrouted, queue);
    loop_defer(session->loop, &session->flush);
}

void redis_calls_wake(struct redis_session *session)
{
    redis_calls_reroute(session, &session->parked);
}

void redis_calls_forget(struct redis_session *session, const struct redis_node *node)
{
    LIST_EACH(link, &session->base.ops) {
        struct redis_call *call = CONTAINER_OF(link, struct store_op, in_session)->driver.call;
        if (call->redirect == node)
            call->redirect = nullptr;
    }
}
