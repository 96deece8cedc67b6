#include "store/redis/batch.h"

#include "store/redis/outcome.h"
#include "store/redis/primary.h"
#include "store/redis/scan.h"

enum {
    /* Bounds on one script call, during which Redis serves nobody else. */
    GROUP_CALLS = 64,
    GROUP_BYTES = 256 * 1024
};

/* Swaps and deletes that share a script call: entering Lua costs Redis more than the swap. */
struct group {
    struct redis_call *calls[GROUP_CALLS];
    size_t count, bytes;
};

static void add_key(struct redis_node *node, const struct store_op *op)
{
    redis_link_add(&node->link, redis_session_key(node->session, &op->id));
}

static void add_lifetime(struct redis_node *node, const struct store_op *op)
{
    redis_link_add_number(&node->link, op->ttl_ms > 0 ? op->ttl_ms : 1);
}

static void send_insert(struct redis_node *node, struct redis_call *call)
{
    struct redis_link *link = &node->link;
    redis_link_begin(link, &call->awaited, 7);
    redis_link_add(link, SLICE("SET"));
    add_key(node, call->op);
    redis_link_add(link, call->op->value);
    redis_link_add(link, SLICE("NX"));
    redis_link_add(link, SLICE("GET"));
    redis_link_add(link, SLICE("PX"));
    add_lifetime(node, call->op);
}

static void send_get(struct redis_node *node, struct redis_call *call)
{
    redis_script_begin(&node->link, &call->awaited, &node->scripts, REDIS_SCRIPT_GET, 1, 0);
    add_key(node, call->op);
}

static void send_group(struct redis_node *node, struct group *group)
{
    size_t count = group->count;
    if (!count)
        return;
    group->count = group->bytes = 0;

    struct redis_link *link = &node->link;
    struct redis_call *leader = group->calls[0];
    redis_script_begin(link, &leader->awaited, &node->scripts, REDIS_SCRIPT_SWAP, count,
                       1 + 3 * count);
    char letters[GROUP_CALLS];
    for (size_t i = 0; i < count; i++) {
        const struct store_op *op = group->calls[i]->op;
        letters[i] = op->verb == STORE_SWAP && op->or_absent ? 'a' : '-';
        add_key(node, op);
        if (i)
            redis_call_queue(group->calls[i], &leader->companions);
    }
    redis_link_add(link, (struct slice){letters, count});
    for (size_t i = 0; i < count; i++) {
        const struct store_op *op = group->calls[i]->op;
        redis_link_add(link, op->expected);
        if (op->verb == STORE_SWAP) {
            redis_link_add(link, op->value);
            add_lifetime(node, op);
        } else {
            redis_link_add(link, SLICE(""));
            redis_link_add(link, SLICE(""));
        }
    }
}

static bool group_has(const struct group *group, const struct store_id *id)
{
    for (size_t i = 0; i < group->count; i++)
        if (memcmp(&group->calls[i]->op->id, id, sizeof *id) == 0)
            return true;
    return false;
}

static void add_to_group(struct redis_node *node, struct group *group, struct redis_call *call)
{
    /* The script reads all its keys first, so it would miss its own change to one. */
    if (group_has(group, &call->op->id))
        send_group(node, group);
    group->calls[group->count++] = call;
    group->bytes += call->op->value.size;
    /* In a cluster, a command's keys must share a slot. */
    if (group->count == GROUP_CALLS || group->bytes >= GROUP_BYTES ||
        node->session->store->url.mode == REDIS_CLUSTER)
        send_group(node, group);
}

static void send_call(struct redis_node *node, struct group *group, struct redis_call *call)
{
    enum store_verb verb = call->op->verb;
    if (call->redirect && call->asking)
        redis_link_ask(&node->link, NULL, "ASKING");
    call->redirect = NULL;
    call->stage = REDIS_SENT;
    call->awaited.on_reply = redis_outcome_on_reply;

    if (verb == STORE_SWAP || verb == STORE_DELETE)
        add_to_group(node, group, call);
    else if (verb == STORE_SCAN)
        redis_scan_send(node, call);
    else if (redis_call_writes(call))
        send_insert(node, call);
    else
        send_get(node, call);
}

static void fail_unacknowledged(struct redis_node *node)
{
    for (struct redis_call *call; (call = redis_call_shift(&node->unacknowledged));)
        redis_call_fail(call, node->trouble.text);
}

/* The node's health, or the map, may have changed while these calls waited. */
static void reroute_outbox(struct redis_node *node)
{
    list_splice(&node->session->unrouted, &node->outbox);
    loop_defer(node->session->loop, &node->session->flush);
}

static void on_wait_reply(struct redis_awaited *wait, struct redis_link *link,
                          const redisReply *reply)
{
    (void)wait;
    struct redis_node *node = redis_node_of(link);
    if (!reply)
        return;
    if (!redis_is(reply, REDIS_REPLY_INTEGER)) {
        redis_node_note(node, redis_error_text(reply));
        fail_unacknowledged(node);
    } else if (reply->integer >= node->wait_replicas) {
        for (struct redis_call *call; (call = redis_call_shift(&node->unacknowledged));)
            redis_call_complete(call, &(struct store_reply){.result = STORE_APPLIED});
    } else {
        /* The writes get another WAIT. Meanwhile, see whether a replica is gone, or promoted. */
        redis_node_hurry(node);
        node->session->topology->refresh(node->session);
    }
    reroute_outbox(node);
}

/* WAIT covers all that this connection has written. It is short, to let replays pass. */
static void send_wait(struct redis_node *node, int64_t replicas)
{
    node->wait_replicas = replicas;
    node->wait.on_reply = on_wait_reply;
    redis_link_begin(&node->link, &node->wait, 3);
    redis_link_add(&node->link, SLICE("WAIT"));
    redis_link_add_number(&node->link, replicas);
    redis_link_add_number(&node->link, node->session->store->timeout_ms / 8 + 1);
}

void redis_batch_send(struct redis_node *node)
{
    bool wait_is_due = !list_empty(&node->unacknowledged) && !redis_primary_obstacle(node);
    if (list_linked(&node->wait.link))
        return;

    int64_t replicas = redis_primary_replicas(node);
    struct group group;
    group.count = group.bytes = 0;
    for (struct redis_call *call; (call = redis_call_shift(&node->outbox));) {
        if (call->op->verb == STORE_INSERT && node->vitals.is_full && !call->refusal)
            call->refusal = memory_check(strdup("Redis is full: it uses more than max_size"));
        call->needs_wait = replicas && redis_call_writes(call);
        wait_is_due |= call->needs_wait;
        send_call(node, &group, call);
    }
    send_group(node, &group);
    if (wait_is_due)
        send_wait(node, replicas);
}

void redis_batch_abandon(struct redis_node *node)
{
    fail_unacknowledged(node);
    reroute_outbox(node);
}
