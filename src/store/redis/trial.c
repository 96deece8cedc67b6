#include "store/redis/trial.h"

#include "store/redis/call.h"
#include "store/redis/replicas.h"

#define SCRIPTS_FIX "it cannot record answers until the user may run Lua scripts on the prefix"
#define WAIT_FIX "allow WAIT, or set replicas = 0 if a failover may lose the latest records"

/* ARGV is a key, and 1 if replicas are waited for. Returns the commands that are forbidden or
 * disabled. Servers that only imitate Redis's ACLs have no acl_check_cmd. */
static const char script[] =
    "#!lua flags=no-writes\n"
    "local key, missing = ARGV[1], {}\n"
    "local needed = {{'SET', key, '', 'GET'}, {'GET', key}, {'MGET', key}, {'DEL', key},\n"
    "                {'PTTL', key}, {'EVALSHA', '', 1, key}}\n"
    "if ARGV[2] == '1' then needed[#needed + 1] = {'PEXPIRE', key, 1} end\n"
    "for _, command in ipairs(redis.acl_check_cmd and needed or {}) do\n"
    "  local exists, allowed = pcall(redis.acl_check_cmd, unpack(command))\n"
    "  if not (exists and allowed) then missing[#missing + 1] = command[1] end\n"
    "end\n"
    "return table.concat(missing, ', ')\n";

static void note_error(struct redis_trial *trial, const redisReply *reply, const char *fix)
{
    if (trial->health != REDIS_HEALTHY)
        return;
    enum redis_error kind = redis_error_kind(reply);
    if (kind == REDIS_ERROR_TRY_AGAIN || kind == REDIS_ERROR_DEMOTED) {
        trial->health = REDIS_DEGRADED;
        error_set(&trial->cause, "%.*s", SLICE_ARGS(redis_error_text(reply)));
    } else {
        trial->health = REDIS_REFUSED;
        error_set(&trial->cause, "%.*s: %s", SLICE_ARGS(redis_error_text(reply)), fix);
    }
}

static void on_wait(struct redis_connection *connection, const redisReply *reply)
{
    if (!redis_is(reply, REDIS_REPLY_INTEGER))
        note_error(&redis_node_of(connection)->trial, reply, WAIT_FIX);
}

static void on_script(struct redis_connection *connection, const redisReply *reply)
{
    struct redis_node *node = redis_node_of(connection);
    struct redis_trial *trial = &node->trial;
    if (!redis_is(reply, REDIS_REPLY_STRING)) {
        note_error(trial, reply, SCRIPTS_FIX);
    } else if (reply->len) {
        trial->health = REDIS_REFUSED;
        error_set(&trial->cause, "it cannot record answers until the user may run %.*s on %.*s*",
                  SLICE_ARGS(redis_text(reply)), SLICE_ARGS(node->session->store->prefix));
    }
    trial->on_done(node);
}

void redis_trial_start(struct redis_node *node, void (*on_done)(struct redis_node *node))
{
    node->trial = (struct redis_trial){.on_done = on_done};
    bool waits = redis_replicas_may_be_waited_for(node);
    if (waits)
        redis_connection_send(&node->connection, on_wait, "WAIT 0 1");

    /* A proxy routes a script by its key. A cluster's node would redirect one that has a key. */
    struct slice key = redis_key(node->session, &(struct store_id){});
    if (node->session->store->url.mode == REDIS_CLUSTER)
        redis_connection_send(&node->connection, on_script, "EVAL %s 0 %b %d", script, key.data,
                              key.size, waits);
    else
        redis_connection_send(&node->connection, on_script, "EVAL %s 1 %b %b %d", script, key.data,
                              key.size, key.data, key.size, waits);
}
