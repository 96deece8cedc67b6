#include "store/redis/outcome.h"

#include "base/clock.h"
#include "store/redis/primary.h"
#include "store/redis/scan.h"

enum {
    /* Then a value of that size is tried again, as the server's limit may have been raised. */
    REFUSED_SIZE_MS = 5 * 60 * 1000
};

static void on_applied(struct redis_node *node, struct redis_call *call)
{
    call->stage = REDIS_APPLIED;
    if (call->needs_wait)
        redis_call_queue(call, &node->unacknowledged);
    else
        redis_call_complete(call, &(struct store_reply){.result = STORE_APPLIED});
}

static void on_unexpected(struct redis_node *node, struct redis_call *call, const redisReply *reply)
{
    redis_call_fail(call, redis_node_set_error(node, redis_error_text(reply)));
}

static void on_current(struct redis_node *node, struct redis_call *call, const redisReply *value,
                       int64_t remaining_ms)
{
    if (redis_is(value, REDIS_REPLY_STRING)) {
        struct store_entry current = {call->op->id, redis_text(value), remaining_ms};
        redis_call_complete(call, &(struct store_reply){STORE_FOUND, .current = current});
    } else if (!redis_is(value, REDIS_REPLY_NIL)) {
        on_unexpected(node, call, value);
    } else if (call->refusal) {
        redis_call_fail(call, call->refusal);
    } else {
        redis_call_complete(call, &(struct store_reply){.result = STORE_ABSENT});
    }
}

static void on_swap_reply(struct redis_node *node, struct redis_call *call, const redisReply *left,
                          int64_t position)
{
    if (!redis_is(left, REDIS_REPLY_ARRAY)) {
        on_unexpected(node, call, left);
        return;
    }
    for (size_t i = 0; i < left->elements; i += 2) {
        if (redis_number(redis_item(left, i)) == position) {
            on_current(node, call, redis_item(left, i + 1), STORE_LIFETIME_UNTOLD);
            return;
        }
    }
    on_applied(node, call);
}

/* From "MOVED slot host:port", where the host may be IPv6 without brackets. */
static struct redis_node *find_redirect(struct redis_node *node, struct slice text)
{
    slice_cut(&text, ' ');
    slice_cut(&text, ' ');
    const char *colon = text.size ? memrchr(text.data, ':', text.size) : nullptr;
    if (!colon || node->session->store->url.mode != REDIS_CLUSTER)
        return nullptr;
    struct slice host = slice_first(text, (size_t)(colon - text.data));
    int64_t port = 0;
    struct endpoint endpoint;
    if (!slice_to_number(slice_after(text, host.size + 1), &port) ||
        !redis_node_read_address(node, host, port, &endpoint))
        return nullptr;
    return redis_primary_at(node->session, &endpoint);
}

static void on_protocol_error(struct redis_call *call, const char *cause)
{
    /* The culprit may be another of its group. */
    if (!call->goes_alone) {
        call->goes_alone = true;
        redis_call_retry(call, cause);
        return;
    }
    if (call->lane == REDIS_LANE_LARGE) {
        call->session->store->refused_size = call->op->value.size;
        call->session->store->refused_until_ms = clock_ms() + REFUSED_SIZE_MS;
    }
    redis_call_fail(call, cause);
}

static void on_error(struct redis_node *node, struct redis_call *call, const redisReply *reply)
{
    const char *cause = redis_node_set_error(node, redis_error_text(reply));
    enum redis_error kind = redis_error_kind(reply);
    if (kind != REDIS_ERROR_UNKNOWN)
        call->stage = REDIS_UNSENT;

    switch (kind) {
    case REDIS_ERROR_MOVED:
    case REDIS_ERROR_ASK:
        call->redirect = find_redirect(node, redis_text(reply));
        call->asking = kind == REDIS_ERROR_ASK;
        if (!call->asking)
            node->session->topology->refresh(node->session);
        redis_call_retry(call, cause);
        return;
    case REDIS_ERROR_NO_SCRIPT:
        node->scripts = (struct redis_scripts){};
        redis_call_retry(call, cause);
        return;
    case REDIS_ERROR_UNSTAGED:
        call->goes_alone = true;
        redis_call_retry(call, cause);
        return;
    case REDIS_ERROR_PROTOCOL:
        on_protocol_error(call, cause);
        return;
    case REDIS_ERROR_CROSS_SLOT:
        node->session->is_sharded = true;
        redis_call_retry(call, cause);
        return;
    case REDIS_ERROR_DEMOTED:
    case REDIS_ERROR_REJECTED:
        redis_node_reconnect(node, redis_error_text(reply));
        redis_call_retry(call, cause);
        return;
    case REDIS_ERROR_TRY_AGAIN:
        redis_call_park(call, cause);
        return;
    case REDIS_ERROR_NO_WRITES:
        if (call->op->verb != STORE_INSERT || call->refusal)
            break;
        call->refusal = memory_check(strdup(cause));
        redis_call_retry(call, cause);
        return;
    case REDIS_ERROR_FORBIDDEN:
    case REDIS_ERROR_UNKNOWN:
        break;
    }
    redis_call_fail(call, cause);
}

/* A write is not sent again: finding its own first copy, it would report that nothing changed. */
static void on_lost(struct redis_node *node, struct redis_call *call)
{
    if (node->connection.is_rest_unread) {
        call->goes_alone = true; /* the culprit may be its staged value */
    } else if (redis_call_writes(call)) {
        redis_call_fail(call, node->last_error.text);
        return;
    }
    call->stage = REDIS_UNSENT;
    redis_call_retry(call, node->last_error.text);
}

static bool has_inserted(const struct redis_call *call, const redisReply *reply)
{
    return redis_call_writes(call) && call->op->verb == STORE_INSERT &&
           reply->type == REDIS_REPLY_NIL;
}

/* `position` is the call's within its command, from 1. */
static void handle_reply(struct redis_node *node, struct redis_call *call, const redisReply *reply,
                         int64_t position)
{
    node->in_flight[call->lane] -= call->size;
    if (!call->op)
        redis_call_free(call);
    else if (!reply)
        on_lost(node, call);
    else if (reply->type == REDIS_REPLY_ERROR)
        on_error(node, call, reply);
    else if (call->op->verb == STORE_SCAN)
        redis_scan_on_page(node, call, reply);
    else if (redis_call_touches(call) || has_inserted(call, reply))
        on_applied(node, call);
    else if (!redis_call_writes(call) && reply->type == REDIS_REPLY_ARRAY)
        on_current(node, call, redis_item(reply, 0), redis_lifetime(redis_item(reply, 1)));
    else if (redis_call_writes(call) && call->op->verb != STORE_INSERT)
        on_swap_reply(node, call, reply, position);
    else
        on_current(node, call, reply, STORE_LIFETIME_UNTOLD);
}

void redis_outcome_on_reply(struct redis_pending *pending, struct redis_connection *connection,
                            const redisReply *reply)
{
    struct redis_call *first = CONTAINER_OF(pending, struct redis_call, pending);
    struct list calls;
    list_init(&calls);
    list_splice(&calls, &first->rest_of_group);
    list_prepend(&calls, &first->pending.link);

    struct redis_node *node = redis_node_of(connection);
    if (!list_empty(&node->overflow))
        redis_calls_reroute(node->session, &node->overflow);
    int64_t position = 1;
    for (struct redis_call *call; (call = redis_call_shift(&calls));)
        handle_reply(node, call, reply, position++);
}
