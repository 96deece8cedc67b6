#include "store/redis/primary.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/random.h"
#include "store/redis/replicas.h"
#include "store/redis/session.h"
#include "store/redis/trial.h"

#include <stdatomic.h>
#include <zlib.h>

#define EVICTION_FIX "set maxmemory-policy noeviction (or allow_eviction = on, to take the risk)"

enum {
    TRIAL_HOLDS_MS = 900 /* so that each regular probe repeats it */
};

static bool field_is(struct slice text, const char *name, const char *value)
{
    return slice_equal(redis_field(text, name), slice_of(value));
}

/* Why this is the wrong server for the settings, or null. */
static const char *why_refused(const struct redis_store *store, struct slice text)
{
    struct slice version = redis_field(text, "redis_version");
    int64_t major = 0;
    if (slice_to_number(slice_cut(&version, '.'), &major) && major < 7)
        return "it is older than Redis 7";
    if (redis_field(text, "sentinel_masters").size)
        return "it is a Sentinel, which needs a redis+sentinel:// URL";
    if (field_is(text, "cluster_enabled", "1") && store->url.mode != REDIS_CLUSTER)
        return "it is part of a cluster, which needs a redis+cluster:// URL";
    if (field_is(text, "cluster_enabled", "0") && store->url.mode == REDIS_CLUSTER)
        return "it is not part of a cluster, so it needs a redis:// URL";

    if (store->allow_eviction || field_is(text, "maxmemory_policy", "noeviction"))
        return nullptr;
    if (redis_field(text, "maxmemory_policy").size)
        return "it may evict live records, and their requests would run again: " EVICTION_FIX;
    return "its INFO does not say whether it evicts records: allow INFO and " EVICTION_FIX;
}

static uint32_t hash_field(struct slice text, const char *name)
{
    struct slice value = redis_field(text, name);
    return (uint32_t)crc32_z(0, (const uint8_t *)value.data, value.size);
}

static void read_info(struct redis_node *node, struct slice text)
{
    struct redis_info *info = &node->info;
    info->run_hash = hash_field(text, "run_id");
    /* The replication id also changes when a first replica attaches, which costs a write-back. But
     * nothing else is sure to show that a server was a replica for a while. */
    uint64_t server = (uint64_t)info->run_hash << 32 | hash_field(text, "master_replid");
    node->is_noted &= server == info->server;
    info->server = server;

    int64_t max_size = node->session->store->max_size;
    info->is_full = max_size && redis_field_number(text, "used_memory") >= max_size;
    redis_replicas_read(node, text);
}

static void warn_if_not_durable(struct redis_node *node, struct slice text)
{
    if (field_is(text, "aof_enabled", "0") && redis_field_number(text, "connected_slaves") == 0 &&
        !atomic_exchange(&node->session->store->warned_of_loss, true))
        log_warn("Redis at %s has neither an append-only file nor a replica: when it restarts, "
                 "keys that no daemon remembers will run again. Set appendonly yes",
                 endpoint_format(&node->endpoint).text);
}

static void finish_probe(struct redis_node *node, enum redis_health health, struct slice cause)
{
    redis_node_probed(node, health, cause);
    /* Said here, so that it is in the log before the first request fails. */
    if (health == REDIS_REFUSED && !atomic_exchange(&node->session->store->warned_of_refusal, true))
        log_error("%s", node->last_error.text);
    if (node->connection.conn)
        node->session->topology->on_probed(node);
}

static void on_tried(struct redis_node *node)
{
    node->trial_holds_until_ms = clock_ms() + TRIAL_HOLDS_MS;
    finish_probe(node, node->trial.health, slice_of(node->trial.cause.text));
}

static void update_health(struct redis_node *node, struct slice text)
{
    struct redis_store *store = node->session->store;
    const char *refusal = why_refused(store, text);
    if (refusal) {
        finish_probe(node, REDIS_REFUSED, slice_of(refusal));
    } else if (field_is(text, "role", "slave")) {
        struct slice cause = SLICE("it is a replica, not the primary");
        if (store->url.mode == REDIS_SINGLE)
            redis_node_reconnect(node, cause);
        finish_probe(node, REDIS_DEGRADED, cause);
    } else if (field_is(text, "loading", "1")) {
        finish_probe(node, REDIS_DEGRADED, SLICE("LOADING its data"));
    } else if (node->health == REDIS_HEALTHY && clock_ms() < node->trial_holds_until_ms) {
        finish_probe(node, REDIS_HEALTHY, SLICE(""));
    } else {
        warn_if_not_durable(node, text);
        redis_trial_start(node, on_tried);
    }
}

static void on_info(struct redis_connection *connection, const redisReply *reply)
{
    struct redis_node *node = redis_node_of(connection);
    enum redis_error kind = redis_error_kind(reply);
    if (kind == REDIS_ERROR_REJECTED) {
        redis_node_rejected(node, reply);
        return;
    }
    if (kind == REDIS_ERROR_TRY_AGAIN) {
        redis_node_probed(node, REDIS_DEGRADED, redis_error_text(reply));
        return;
    }
    /* Where INFO is forbidden or disabled, the error is an INFO that says nothing. */
    node->info.is_known = reply->type != REDIS_REPLY_ERROR;
    read_info(node, redis_text(reply));
    update_health(node, redis_text(reply));
}

static void probe(struct redis_node *node)
{
    redis_connection_send(&node->connection, on_info, "INFO");
}

struct redis_node *redis_primary_at(struct redis_session *session, const struct endpoint *endpoint)
{
    struct redis_node *node = redis_node_find(session, endpoint, probe);
    if (!node) {
        node = memory_zeroed(sizeof *node);
        redis_node_start(node, session, endpoint, &session->store->url.login, probe);
    }
    return node;
}

void redis_primary_note(struct redis_node *node)
{
    if (node->is_noted || node->health != REDIS_HEALTHY)
        return;
    uint64_t server = node->info.server;
    /* A server that does not name itself may be a new one on every new connection. */
    if (!server)
        random_fill((uint8_t *)&server, sizeof server);
    store_note_server(&node->session->store->base, server);
    node->is_noted = true;
}

const char *redis_primary_why_unusable(const struct redis_node *node)
{
    if (node->health != REDIS_HEALTHY)
        return node->last_error.text;
    if (redis_replicas_are_counted(node) && !node->info.is_known)
        return "Redis refuses INFO, so its replicas cannot be counted: allow INFO, or give "
               "`replicas` a number (and on Sentinels, allow SUBSCRIBE)";
    if (redis_replicas_need_confirmation(node) && node->is_confirmation_refused)
        return node->last_error.text;
    if (redis_replicas_need_confirmation(node))
        return "the Redis primary lacks a replica, which may have replaced it, and is not "
               "confirmed";
    return nullptr;
}
