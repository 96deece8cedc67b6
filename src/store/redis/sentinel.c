/* A primary that Sentinels watch. Every Sentinel is polled, those that the URL leaves out too,
 * because during a failover they disagree, and only the one that leads it knows in time. */
#include "base/clock.h"
#include "base/log.h"
#include "store/redis/primary.h"
#include "store/redis/replicas.h"
#include "store/redis/session.h"

#include <stdatomic.h>

enum {
    /* How long a Sentinel's report holds, from when it last heard the primary, which it pings every
     * second. */
    REPORT_VALID_MS = 2500,
    /* After a primary has lost a replica, time for every Sentinel to be asked why. */
    POLL_ROUND_MS = REDIS_WATCH_MS + 50,
    /* How long a silent Sentinel's newer epoch outranks the others'. */
    EPOCH_VALID_MS = 30000,
    RUN_ID_SIZE = 40
};

struct report {
    int64_t received_ms; /* 0 for none */
    struct endpoint primary;
    int64_t epoch;
    int64_t pong_ms; /* when the primary last answered it; 0 if it has doubts */
    int64_t majority;
    int64_t replicas; /* that it knows of, reachable or not */
    bool is_replacing;
};

struct sentinel {
    struct redis_node node;
    char id[RUN_ID_SIZE]; /* one Sentinel may be known under two addresses */
    int64_t polled_ms;
    struct report report, next_report;
    struct error refusal; /* of a command in the poll that is under way */
};

static void probe(struct redis_node *node);
static void subscribe(struct redis_node *listener);

static struct sentinel *sentinel_of(struct redis_connection *connection)
{
    return CONTAINER_OF(connection, struct sentinel, node.connection);
}

/* The Sentinel after `previous`, or the first for null. */
static struct sentinel *next_sentinel(struct redis_session *session, struct sentinel *previous)
{
    struct list *link = previous ? &previous->node.in_session : &session->nodes;
    while ((link = link->next) != &session->nodes) {
        struct redis_node *node = CONTAINER_OF(link, struct redis_node, in_session);
        if (node->probe == probe)
            return CONTAINER_OF(node, struct sentinel, node);
    }
    return nullptr;
}

#define EACH_SENTINEL(each, session) \
    for (struct sentinel * (each) = nullptr; ((each) = next_sentinel(session, each));)

/* `role` is probe() or subscribe(). */
static struct redis_node *add_sentinel(struct redis_session *session,
                                       const struct endpoint *endpoint, redis_probe *role)
{
    struct redis_node *node = redis_node_find(session, endpoint, role);
    if (!node) {
        struct sentinel *sentinel = memory_zeroed(sizeof *sentinel);
        node = &sentinel->node;
        redis_node_start(node, session, endpoint, &session->store->url.sentinel_login, role);
    }
    return node;
}

/* The first of the connected Sentinels that have this id, or null. */
static struct sentinel *find_by_id(struct redis_session *session, struct slice id)
{
    EACH_SENTINEL(sentinel, session)
        if (sentinel->node.health == REDIS_HEALTHY &&
            slice_equal(id, (struct slice){sentinel->id, RUN_ID_SIZE}))
            return sentinel;
    return nullptr;
}

static bool is_recent(const struct report *report)
{
    return report->received_ms && clock_ms() - report->received_ms < EPOCH_VALID_MS;
}

static bool confirms(struct sentinel *sentinel, const struct redis_node *primary)
{
    const struct report *report = &sentinel->report;
    /* Whatever cut off the replica may have cut off the Sentinels too, who take a while to tell. */
    int64_t since_ms = report->replicas ? primary->info.unconfirmed_ms + POLL_ROUND_MS : 0;
    return endpoint_equal(&report->primary, &primary->endpoint) && report->pong_ms > since_ms &&
           clock_ms() < report->pong_ms + REPORT_VALID_MS &&
           find_by_id(primary->session, (struct slice){sentinel->id, RUN_ID_SIZE}) == sentinel;
}

static void count_votes(struct redis_node *primary)
{
    int64_t votes = 0, majority = 1, replicas = 1, until_ms = INT64_MAX;
    EACH_SENTINEL(sentinel, primary->session) {
        const struct report *report = &sentinel->report;
        if (is_recent(report) && report->majority > majority)
            majority = report->majority;
        if (is_recent(report) && report->replicas > replicas)
            replicas = report->replicas;
        if (!confirms(sentinel, primary))
            continue;
        votes++;
        if (report->pong_ms + REPORT_VALID_MS < until_ms)
            until_ms = report->pong_ms + REPORT_VALID_MS;
    }
    if (primary->info.replicas >= replicas)
        redis_replicas_confirm_complete(primary);
    else
        primary->confirmed_until_ms = votes >= majority ? until_ms : 0;
}

static const struct report *find_newest(struct redis_session *session)
{
    const struct report *newest = nullptr;
    EACH_SENTINEL(sentinel, session) {
        const struct report *report = &sentinel->report;
        if (is_recent(report) && (!newest || report->epoch > newest->epoch))
            newest = report;
    }
    return newest;
}

static bool is_being_replaced(struct redis_session *session, const struct endpoint *primary)
{
    EACH_SENTINEL(sentinel, session) {
        const struct report *report = &sentinel->report;
        if (report->is_replacing && clock_ms() - report->received_ms < REPORT_VALID_MS &&
            endpoint_equal(&report->primary, primary))
            return true;
    }
    return false;
}

static bool lacks_subscription(struct redis_session *session)
{
    EACH_SENTINEL(sentinel, session) {
        if (sentinel->node.health == REDIS_DEGRADED)
            continue;
        struct redis_node *listener = redis_node_find(session, &sentinel->node.endpoint, subscribe);
        if (!listener || listener->health != REDIS_HEALTHY)
            return true;
    }
    return false;
}

static void choose_primary(struct redis_session *session)
{
    session->may_miss_failover = lacks_subscription(session);
    const struct report *newest = find_newest(session);
    if (!newest)
        return;
    if (is_being_replaced(session, &newest->primary)) {
        error_set(&session->map_error, "the Sentinels are replacing the Redis primary");
        redis_map_set_all(&session->map, nullptr);
        return;
    }
    struct redis_node *primary = redis_primary_at(session, &newest->primary);
    session->map_error.text[0] = '\0';
    redis_map_set_all(&session->map, primary);
    count_votes(primary);
}

/* A poll that lacks any of its parts could hide a failover. */
static bool is_refused(struct redis_connection *connection, const redisReply *reply)
{
    if (reply->type != REDIS_REPLY_ERROR)
        return false;
    error_set(&sentinel_of(connection)->refusal, "%.*s", SLICE_ARGS(redis_error_text(reply)));
    return true;
}

/* The first reply of a poll. */
static void on_id(struct redis_connection *connection, const redisReply *reply)
{
    sentinel_of(connection)->refusal.text[0] = '\0';
    if (is_refused(connection, reply))
        return;
    struct slice id = slice_first(redis_text(reply), RUN_ID_SIZE);
    memcpy(sentinel_of(connection)->id, id.data, id.size);
}

static bool read_member_address(struct redis_connection *connection, const redisReply *pairs,
                                struct endpoint *endpoint)
{
    return redis_node_read_address(redis_node_of(connection), redis_text(redis_member(pairs, "ip")),
                                   redis_number(redis_member(pairs, "port")), endpoint);
}

static void on_peers(struct redis_connection *connection, const redisReply *peers)
{
    if (is_refused(connection, peers))
        return;
    struct redis_session *session = redis_node_of(connection)->session;
    const redisReply *peer = nullptr;
    for (size_t i = 0; (peer = redis_item(peers, i)); i++) {
        struct sentinel *known = find_by_id(session, redis_text(redis_member(peer, "runid")));
        struct endpoint endpoint;
        if (known)
            known->node.referenced_ms = clock_ms();
        else if (read_member_address(connection, peer, &endpoint))
            add_sentinel(session, &endpoint, probe);
    }
}

static void on_status(struct redis_connection *connection, const redisReply *status)
{
    if (is_refused(connection, status))
        return;
    struct sentinel *sentinel = sentinel_of(connection);
    struct slice flags = redis_text(redis_member(status, "flags"));
    int64_t silent_ms = redis_number(redis_member(status, "last-ok-ping-reply"));
    int64_t quorum = redis_number(redis_member(status, "quorum"));
    int64_t majority = (redis_number(redis_member(status, "num-other-sentinels")) + 1) / 2 + 1;
    sentinel->next_report = (struct report){
        .epoch = redis_number(redis_member(status, "config-epoch")),
        .pong_ms = slice_equal(flags, SLICE("master")) ? sentinel->polled_ms - silent_ms : 0,
        .majority = quorum > majority ? quorum : majority,
        .replicas = redis_number(redis_member(status, "num-slaves")),
        .is_replacing = slice_matches(flags, SLICE("*failover_in_progress*")),
    };
    read_member_address(connection, status, &sentinel->next_report.primary);
}

static void on_address(struct redis_connection *connection, const redisReply *reply)
{
    struct sentinel *sentinel = sentinel_of(connection);
    struct report *report = &sentinel->report;
    struct endpoint primary;
    if (redis_is(reply, REDIS_REPLY_NIL))
        error_set(&sentinel->refusal, "this Sentinel watches no primary of the URL's name");
    else if (!redis_node_read_address(&sentinel->node, redis_text(redis_item(reply, 0)),
                                      redis_number(redis_item(reply, 1)), &primary))
        error_set(&sentinel->refusal, "%.*s", SLICE_ARGS(redis_error_text(reply)));
    if (sentinel->refusal.text[0]) {
        *report = (struct report){};
        redis_node_probed(&sentinel->node, REDIS_REFUSED, slice_of(sentinel->refusal.text));
        sentinel->node.session->may_miss_failover = true;
        return;
    }
    *report = sentinel->next_report;
    report->received_ms = clock_ms();
    /* Late in a failover, the status is still the old primary's and the address the new one's. */
    if (!endpoint_equal(&report->primary, &primary))
        *report = (struct report){report->received_ms, primary, .epoch = report->epoch};
    redis_node_probed(&sentinel->node, REDIS_HEALTHY, SLICE(""));
    choose_primary(sentinel->node.session);
}

static void on_subscribed(struct redis_connection *connection, const redisReply *reply)
{
    struct redis_node *listener = redis_node_of(connection);
    struct redis_session *session = listener->session;
    bool is_subscribed = redis_is(reply, REDIS_REPLY_ARRAY);
    redis_node_probed(listener, is_subscribed ? REDIS_HEALTHY : REDIS_DEGRADED,
                      redis_error_text(reply));
    session->may_miss_failover = lacks_subscription(session);
    if (!is_subscribed && redis_error_kind(reply) != REDIS_ERROR_REJECTED &&
        session->store->replicas > 0 &&
        !atomic_exchange(&session->store->warned_of_subscription, true))
        log_warn("%s. Until the Sentinels allow SUBSCRIBE to +try-failover, each write waits for "
                 "every replica",
                 listener->last_error.text);
}

static void on_event(struct redis_connection *connection, const redisReply *reply)
{
    struct redis_node *listener = redis_node_of(connection);
    if (!slice_equal(redis_text(redis_item(reply, 0)), SLICE("message"))) {
        on_subscribed(connection, reply);
        return;
    }
    struct redis_node *node = redis_node_find(listener->session, &listener->endpoint, probe);
    if (!node || node->health != REDIS_HEALTHY)
        return;
    /* Until the Sentinel says whether the failover is of our primary. */
    sentinel_of(&node->connection)->report.is_replacing = true;
    choose_primary(node->session);
    probe(node);
}

/* In a planned failover, the old primary takes writes after the promotion, and its other replicas
 * acknowledge them. Polling would be too late, so a second connection listens for the start. */
static void subscribe(struct redis_node *listener)
{
    listener->connection.on_push = on_event;
    redis_connection_send(&listener->connection, on_event, "SUBSCRIBE +try-failover");
}

static void probe(struct redis_node *node)
{
    add_sentinel(node->session, &node->endpoint, subscribe);
    const char *service = node->session->store->url.service;
    sentinel_of(&node->connection)->polled_ms = clock_ms();
    redis_connection_send(&node->connection, on_id, "SENTINEL MYID");
    redis_connection_send(&node->connection, on_peers, "SENTINEL SENTINELS %s", service);
    redis_connection_send(&node->connection, on_status, "SENTINEL MASTER %s", service);
    redis_connection_send(&node->connection, on_address, "SENTINEL GET-MASTER-ADDR-BY-NAME %s",
                          service);
}

static void start(struct redis_session *session)
{
    const struct endpoints *seeds = &session->store->url.seeds;
    for (size_t i = 0; i < seeds->count; i++)
        add_sentinel(session, &seeds->items[i], probe)->is_seed = true;
}

static void refresh(struct redis_session *session)
{
    EACH_SENTINEL(sentinel, session)
        redis_node_probe_soon(&sentinel->node);
}

/* A primary that lacks a replica is watched closely: for its replacement, and for that replica's
 * return. */
static void on_probed(struct redis_node *node)
{
    if (!redis_map_has(&node->session->map, node))
        return;
    count_votes(node);
    if (!redis_replicas_may_be_missing(node))
        return;
    redis_node_watch(node);
    EACH_SENTINEL(sentinel, node->session)
        redis_node_watch(&sentinel->node);
}

const struct redis_topology redis_sentinel = {start, nullptr, on_probed, refresh};
