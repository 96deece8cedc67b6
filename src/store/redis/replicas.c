#include "store/redis/replicas.h"

#include "base/clock.h"
#include "store/redis/call.h"

#include <sys/param.h>

enum {
    /* A replica reports every second. Redis itself keeps a silent one for repl-timeout. */
    SILENT_SECONDS = 3
};

/* From a line such as "slave0:ip=10.0.0.2,port=6379,state=online,offset=14,lag=0". */
static struct slice attribute(struct slice line, const char *name)
{
    for (struct slice pair; slice_next_item(&line, &pair);)
        if (slice_equal(slice_cut(&pair, '='), slice_of(name)))
            return pair;
    return SLICE("");
}

/* One that is loading its copy is online already, but has acknowledged nothing. */
static bool is_responsive(struct slice line, bool has_written)
{
    int64_t lag = 0;
    slice_to_number(attribute(line, "lag"), &lag);
    return lag < SILENT_SECONDS &&
           !(has_written && slice_equal(attribute(line, "offset"), SLICE("0")));
}

/* While any replica is online, at least one has to acknowledge. */
static int64_t count_replicas(struct slice text)
{
    bool has_written = redis_field_number(text, "master_repl_offset") > 0, any_online = false;
    int64_t responsive = 0;
    while (text.size) {
        struct slice line = slice_cut(&text, '\n');
        if (!slice_starts_with(line, SLICE("slave")))
            continue;
        line = slice_cut(&line, '\r');
        bool online = slice_equal(attribute(line, "state"), SLICE("online"));
        any_online |= online;
        responsive += online && is_responsive(line, has_written);
    }
    return responsive ? responsive : any_online;
}

void redis_replicas_read(struct redis_node *node, struct slice text)
{
    struct redis_info *info = &node->info;
    int64_t replicas = count_replicas(text);
    if (replicas < info->replicas || node->health != REDIS_HEALTHY) {
        info->unconfirmed_ms = clock_ms();
        info->unconfirmed_wall_ms = redis_field_number(text, "server_time_usec") / 1000;
        node->confirmed_until_ms = 0;
    }
    info->replicas = replicas;
    if (replicas > info->max_replicas)
        info->max_replicas = replicas;
}

bool redis_replicas_are_counted(const struct redis_node *node)
{
    int64_t setting = node->session->store->replicas;
    return setting == STORE_REPLICAS_AUTO || (setting && node->session->may_miss_failover);
}

bool redis_replicas_may_be_waited_for(const struct redis_node *node)
{
    const struct redis_store *store = node->session->store;
    if (store->replicas != STORE_REPLICAS_AUTO)
        return store->replicas > 0;
    return node->info.max_replicas || store->url.mode != REDIS_SINGLE;
}

int64_t redis_replicas_to_wait_for(const struct redis_node *node)
{
    int64_t setting = node->session->store->replicas;
    return redis_replicas_are_counted(node) ? MAX(node->info.replicas, setting) : setting;
}

bool redis_replicas_may_be_missing(const struct redis_node *node)
{
    return redis_replicas_are_counted(node) && node->health == REDIS_HEALTHY &&
           node->confirmed_until_ms != INT64_MAX;
}

void redis_replicas_confirm_complete(struct redis_node *node)
{
    node->confirmed_until_ms = INT64_MAX;
    node->info.max_replicas = node->info.replicas;
}

bool redis_replicas_need_confirmation(const struct redis_node *node)
{
    return redis_replicas_may_be_missing(node) && clock_ms() >= node->confirmed_until_ms;
}

/* A replica still followed this node after the read began, so it had not been replaced. */
static void read_after_touch(struct redis_node *node, struct redis_call *call)
{
    call->stage = REDIS_UNSENT;
    call->is_fresh = true;
    call->redirect = node;
    redis_call_queue(call, &node->outbox);
}

static void complete_unacknowledged(struct redis_node *node)
{
    for (struct redis_call *call; (call = redis_call_shift(&node->unacknowledged));) {
        if (redis_call_touches(call))
            read_after_touch(node, call);
        else
            redis_call_complete(call, &(struct store_reply){.result = STORE_APPLIED});
    }
}

static void finish_wait(struct redis_node *node)
{
    if (node->wait_count >= node->wait_replicas &&
        node->wait_count >= redis_replicas_to_wait_for(node)) {
        complete_unacknowledged(node);
    } else if (node->wait_count >= 0) {
        /* The writes get another WAIT. Meanwhile, see whether a replica is gone, or promoted. */
        redis_node_probe_soon(node);
        node->session->topology->refresh(node->session);
    }
    /* The node's health, or the map, may have changed while these calls waited. */
    redis_calls_reroute(node->session, &node->outbox);
}

static void fail_wait(struct redis_node *node, const redisReply *reply)
{
    node->wait_count = -1;
    node->trial_holds_until_ms = 0;
    redis_node_probe_soon(node);
    redis_calls_fail(&node->unacknowledged, redis_node_set_error(node, redis_error_text(reply)));
}

static void on_wait_reply(struct redis_pending *, struct redis_connection *connection,
                          const redisReply *reply)
{
    struct redis_node *node = redis_node_of(connection);
    if (!reply)
        return;
    if (redis_is(reply, REDIS_REPLY_INTEGER) && reply->integer >= 0)
        node->wait_count = reply->integer;
    else
        fail_wait(node, reply);
    if (!list_linked(&node->recount.link))
        finish_wait(node);
}

/* A loss is left to the next probe, which also asks the topology. */
static void add_new_replicas(struct redis_node *node, struct slice text)
{
    int64_t replicas = count_replicas(text);
    if (replicas > node->info.replicas)
        node->info.replicas = replicas;
}

static void on_recount_reply(struct redis_pending *, struct redis_connection *connection,
                             const redisReply *reply)
{
    if (!reply)
        return;
    struct redis_node *node = redis_node_of(connection);
    if (redis_is(reply, REDIS_REPLY_STRING))
        add_new_replicas(node, redis_text(reply));
    else
        fail_wait(node, reply);
    finish_wait(node);
}

/* WAIT covers all that this connection has written. It is short, to let replays pass. */
static void send_wait(struct redis_node *node, int64_t replicas)
{
    node->wait_replicas = replicas;
    node->wait.on_reply = on_wait_reply;
    redis_connection_begin(&node->connection, &node->wait, 3);
    redis_connection_add(&node->connection, SLICE("WAIT"));
    redis_connection_add_number(&node->connection, replicas);
    redis_connection_add_number(&node->connection, node->session->store->base.timeout_ms / 8 + 1);
}

/* WAIT does not say who acknowledged. A replica that has joined since the last probe could stand in
 * for a silent one, or be promoted without the batch, so they are counted again after it. */
static void send_recount(struct redis_node *node)
{
    node->recount.on_reply = on_recount_reply;
    redis_connection_begin(&node->connection, &node->recount, 2);
    redis_connection_add(&node->connection, SLICE("INFO"));
    redis_connection_add(&node->connection, SLICE("replication"));
}

void redis_replicas_wait(struct redis_node *node, int64_t replicas)
{
    send_wait(node, replicas);
    if (redis_replicas_are_counted(node))
        send_recount(node);
}
