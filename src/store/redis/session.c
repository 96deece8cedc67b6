#include "store/redis/session.h"

#include "base/clock.h"
#include "store/redis/batch.h"
#include "store/redis/primary.h"
#include "store/redis/scan.h"

static struct redis_node *find_node(struct redis_session *session, const struct redis_call *call)
{
    if (call->redirect)
        return call->redirect;
    int64_t slot = 0;
    if (call->op->verb == STORE_SCAN)
        slot = redis_scan_slot(call->op);
    else if (session->store->url.mode == REDIS_CLUSTER)
        slot = redis_slot(redis_key(session, &call->op->id));
    return redis_map_owner(&session->map, slot);
}

static const char *why_unmapped(struct redis_session *session)
{
    if (session->map_error.text[0])
        return session->map_error.text;
    const struct redis_node *worst = nullptr;
    LIST_EACH(link, &session->nodes) {
        const struct redis_node *node = CONTAINER_OF(link, struct redis_node, in_session);
        if (node->health > (worst ? worst->health : REDIS_HEALTHY))
            worst = node;
    }
    return worst ? worst->last_error.text : "no Redis primary is known for this key";
}

/* A call sits out a restart or a failover. But once an outage has outlasted the timeout, one more
 * failed attempt is enough, so that requests are not all held for nothing. */
static bool should_fail_fast(const struct redis_node *node, const struct redis_call *call)
{
    int64_t timeout_ms = node->session->store->base.timeout_ms;
    bool tried_since = node->probed_ms > call->op->deadline_ms - timeout_ms;
    return tried_since && node->health != REDIS_HEALTHY &&
           (node->health == REDIS_REFUSED ||
            clock_ms() - node->unhealthy_since_ms > 2 * timeout_ms);
}

static bool is_too_large(const struct redis_store *store, const struct store_op *op)
{
    int64_t until_ms = store->refused_until_ms;
    return until_ms && store_op_value(op).size >= store->refused_size && clock_ms() < until_ms;
}

static void route(struct redis_session *session, struct redis_call *call)
{
    if (is_too_large(session->store, call->op)) {
        redis_call_fail(call, "Redis hangs up on a value this large (see proto-max-bulk-len)");
        return;
    }
    struct redis_node *node = find_node(session, call);
    if (!node) {
        redis_call_park(call, why_unmapped(session));
        return;
    }
    const char *why_unusable = redis_primary_why_unusable(node);
    if (!why_unusable) {
        redis_call_queue(call, &node->outbox);
        return;
    }
    redis_node_probe_soon(node);
    if (should_fail_fast(node, call))
        redis_call_fail(call, why_unusable);
    else
        redis_call_park(call, why_unusable);
}

/* The daemon's background reads come several times a second. They are its lookout for a primary
 * that has restarted or been promoted, whichever keys that one holds. */
static void look_for_new_primaries(struct redis_session *session)
{
    session->topology->refresh(session);
    LIST_EACH(link, &session->nodes) {
        struct redis_node *node = CONTAINER_OF(link, struct redis_node, in_session);
        if (!redis_map_has(&session->map, node))
            continue;
        redis_primary_note(node);
        if (node->health == REDIS_DEGRADED)
            redis_node_probe_soon(node);
    }
}

static void on_flush(struct task *task)
{
    struct redis_session *session = CONTAINER_OF(task, struct redis_session, flush);
    bool is_lookout = false;
    for (struct redis_call *call; (call = redis_call_shift(&session->unrouted));) {
        is_lookout |= call->op->is_background;
        route(session, call);
    }
    if (is_lookout)
        look_for_new_primaries(session);
    else if (!list_empty(&session->parked))
        session->topology->refresh(session);
    LIST_EACH(link, &session->nodes)
        redis_batch_send(CONTAINER_OF(link, struct redis_node, in_session));
}

static void on_retry(struct timer *timer)
{
    redis_calls_wake(CONTAINER_OF(timer, struct redis_session, retry));
}

struct store_session *redis_session_new(struct store *base, struct loop *loop)
{
    static const struct redis_topology *const topologies[] = {
        [REDIS_SINGLE] = &redis_single,
        [REDIS_SENTINEL] = &redis_sentinel,
        [REDIS_CLUSTER] = &redis_cluster,
    };
    struct redis_session *session = memory_zeroed(sizeof *session);
    session->store = CONTAINER_OF(base, struct redis_store, base);
    session->loop = loop;
    session->flush.run = on_flush;
    list_init(&session->nodes);
    list_init(&session->unrouted);
    list_init(&session->parked);
    timer_init(&session->retry, loop, on_retry);
    buffer_add(&session->key, session->store->prefix);
    buffer_reserve(&session->key, REDIS_ID_DIGITS);

    session->topology = topologies[session->store->url.mode];
    session->topology->start(session);
    return &session->base;
}

void redis_session_free(struct store_session *base)
{
    struct redis_session *session = CONTAINER_OF(base, struct redis_session, base);
    if (session->topology->stop)
        session->topology->stop(session);
    LIST_EACH(link, &session->nodes)
        redis_node_free(CONTAINER_OF(link, struct redis_node, in_session));

    task_cancel(&session->flush);
    timer_stop(&session->retry);
    redis_map_set_all(&session->map, nullptr);
    buffer_free(&session->key);
    free(session);
}
