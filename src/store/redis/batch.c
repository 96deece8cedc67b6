#include "store/redis/batch.h"

#include "base/random.h"
#include "store/redis/outcome.h"
#include "store/redis/primary.h"
#include "store/redis/replicas.h"
#include "store/redis/scan.h"

enum {
    /* These two bound a script call, during which Redis serves nobody else. */
    GROUP_SIZE = 64,
    GROUP_BYTES = 256 * 1024,
    STAGED_SIZE = 8 * 1024,
    CALL_OVERHEAD = 256
};

/* The bytes in flight at which a lane's calls wait in the node's overflow. There they cost no copy,
 * and nothing is left of one that is given up on. */
static const size_t lane_limits[REDIS_LANE_COUNT] = {
    [REDIS_LANE_SMALL] = 1 << 20,
    [REDIS_LANE_LARGE] = 512 << 10,
};

/* Swaps and deletes that will share a script call, as entering Lua has its price. */
struct group {
    struct redis_call *calls[GROUP_SIZE];
    size_t count, bytes;
};

static void add_key(struct redis_node *node, const struct store_op *op)
{
    redis_connection_add(&node->connection, redis_key(node->session, &op->id));
}

static void add_lifetime(struct redis_node *node, const struct store_op *op)
{
    redis_connection_add_number(&node->connection, op->ttl_ms > 0 ? op->ttl_ms : 1);
}

static void send_insert(struct redis_node *node, struct redis_call *call)
{
    struct redis_connection *connection = &node->connection;
    redis_connection_begin(connection, &call->pending, 7);
    redis_connection_add(connection, SLICE("SET"));
    add_key(node, call->op);
    redis_connection_add(connection, call->op->value);
    redis_connection_add(connection, SLICE("NX"));
    redis_connection_add(connection, SLICE("GET"));
    redis_connection_add(connection, SLICE("PX"));
    add_lifetime(node, call->op);
}

static void send_get(struct redis_node *node, struct redis_call *call)
{
    struct redis_connection *connection = &node->connection;
    enum redis_script script = redis_call_touches(call) ? REDIS_SCRIPT_TOUCH : REDIS_SCRIPT_GET;
    if (script == REDIS_SCRIPT_GET && call->op->skips_lifetime) {
        redis_connection_begin(connection, &call->pending, 2);
        redis_connection_add(connection, SLICE("GET"));
    } else {
        redis_script_begin(connection, &call->pending, &node->scripts, script, 1, 0);
    }
    add_key(node, call->op);
}

static struct slice absent_flag(const struct store_op *op)
{
    return op->verb == STORE_SWAP && op->or_absent ? SLICE("a") : SLICE("-");
}

static bool is_worth_staging(const struct redis_call *call)
{
    return call->op->verb == STORE_SWAP && call->op->value.size >= STAGED_SIZE &&
           !call->goes_alone && !call->session->is_sharded;
}

/* Lua copies and hashes every argument, which triples the cost of a large value. So that goes under
 * a random, short-lived key, which the script renames. */
static void send_staged(struct redis_node *node, struct redis_call *call)
{
    struct store_id random;
    random_fill(random.bytes, sizeof random.bytes);
    struct buffer stage = {};
    buffer_add(&stage, redis_key(node->session, &random));
    buffer_add(&stage, SLICE(".staged"));

    struct redis_connection *connection = &node->connection;
    redis_connection_begin(connection, nullptr, 5);
    redis_connection_add(connection, SLICE("SET"));
    redis_connection_add(connection, buffer_slice(&stage));
    redis_connection_add(connection, call->op->value);
    redis_connection_add(connection, SLICE("PX"));
    redis_connection_add_number(connection, node->session->store->base.timeout_ms);

    redis_script_begin(connection, &call->pending, &node->scripts, REDIS_SCRIPT_SWAP_STAGED, 2, 3);
    add_key(node, call->op);
    redis_connection_add(connection, buffer_slice(&stage));
    redis_connection_add(connection, absent_flag(call->op));
    redis_connection_add(connection, call->op->expected);
    add_lifetime(node, call->op);
    buffer_free(&stage);
}

/* Does nothing to an empty group. */
static void send_group(struct redis_node *node, struct group *group)
{
    size_t count = group->count;
    if (!count)
        return;
    group->count = group->bytes = 0;

    struct redis_connection *connection = &node->connection;
    struct redis_call *first = group->calls[0];
    redis_script_begin(connection, &first->pending, &node->scripts, REDIS_SCRIPT_SWAP, count,
                       1 + 3 * count);
    char flags[GROUP_SIZE];
    for (size_t i = 0; i < count; i++) {
        const struct store_op *op = group->calls[i]->op;
        flags[i] = absent_flag(op).data[0];
        add_key(node, op);
        if (i)
            redis_call_queue(group->calls[i], &first->rest_of_group);
    }
    redis_connection_add(connection, (struct slice){flags, count});
    for (size_t i = 0; i < count; i++) {
        const struct store_op *op = group->calls[i]->op;
        redis_connection_add(connection, op->expected);
        if (op->verb == STORE_SWAP) {
            redis_connection_add(connection, op->value);
            add_lifetime(node, op);
        } else {
            redis_connection_add(connection, SLICE(""));
            redis_connection_add(connection, SLICE(""));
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
    if (call->goes_alone || group_has(group, &call->op->id))
        send_group(node, group);
    group->calls[group->count++] = call;
    group->bytes += call->op->value.size;
    if (group->count == GROUP_SIZE || group->bytes >= GROUP_BYTES || call->goes_alone ||
        node->session->is_sharded)
        send_group(node, group);
}

/* Writes the call's command, or adds the call to `group`. */
static void send_call(struct redis_node *node, struct group *group, struct redis_call *call)
{
    enum store_verb verb = call->op->verb;
    if (call->redirect && call->asking)
        redis_connection_send(&node->connection, nullptr, "ASKING");
    call->redirect = nullptr;
    call->stage = REDIS_SENT;
    call->pending.on_reply = redis_outcome_on_reply;

    if (is_worth_staging(call))
        send_staged(node, call);
    else if (verb == STORE_SWAP || verb == STORE_DELETE)
        add_to_group(node, group, call);
    else if (verb == STORE_SCAN)
        redis_scan_send(node, call);
    else if (redis_call_writes(call))
        send_insert(node, call);
    else
        send_get(node, call);
}

static bool enter_lane(struct redis_node *node, struct redis_call *call)
{
    size_t value_size = store_op_value(call->op).size;
    call->lane = value_size < STAGED_SIZE ? REDIS_LANE_SMALL : REDIS_LANE_LARGE;
    call->size = CALL_OVERHEAD + store_op_expected(call->op).size + value_size;
    if (node->in_flight[call->lane] >= lane_limits[call->lane])
        return false;
    node->in_flight[call->lane] += call->size;
    return true;
}

void redis_batch_send(struct redis_node *node)
{
    bool wait_is_due = !list_empty(&node->unacknowledged) && !redis_primary_why_unusable(node);
    if (redis_replicas_wait_under_way(node) || (list_empty(&node->outbox) && !wait_is_due))
        return;

    redis_primary_note(node);
    int64_t replicas = redis_replicas_to_wait_for(node);
    bool may_be_missing = redis_replicas_may_be_missing(node);
    struct group group = {};
    for (struct redis_call *call; (call = redis_call_shift(&node->outbox));) {
        if (store_hold_if_recovering(call->op)) {
            redis_call_free(call);
            continue;
        }
        if (!enter_lane(node, call)) {
            redis_call_queue(call, &node->overflow);
            continue;
        }
        if (call->op->verb == STORE_INSERT && node->info.is_full && !call->refusal)
            call->refusal = memory_check(strdup("Redis is full: it uses more than max_size"));
        bool must_touch = call->op->verb == STORE_GET && call->op->must_be_fresh && !call->is_fresh;
        call->needs_wait =
            redis_call_writes(call) ? replicas || may_be_missing : replicas && must_touch;
        wait_is_due |= call->needs_wait;
        send_call(node, &group, call);
    }
    send_group(node, &group);
    if (wait_is_due)
        redis_replicas_wait(node, replicas);
}
