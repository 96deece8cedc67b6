#include "store/redis/node.h"

#include "base/clock.h"
#include "store/redis/call.h"

enum {
    PROBE_INTERVAL_MS = 1000,
    FORGET_AFTER_MS = 30000
};

const char *redis_node_set_error(struct redis_node *node, struct slice cause)
{
    error_set(&node->last_error, "Redis at %s: %.*s", endpoint_format(&node->endpoint).text,
              SLICE_ARGS(cause));
    return node->last_error.text;
}

static void set_health(struct redis_node *node, enum redis_health health, struct slice cause)
{
    if (node->health == REDIS_HEALTHY)
        node->unhealthy_since_ms = clock_ms();
    node->health = health;
    if (health != REDIS_HEALTHY)
        redis_node_set_error(node, cause);
}

void redis_node_probed(struct redis_node *node, enum redis_health health, struct slice cause)
{
    if (node->must_reconnect) {
        redis_connection_close(&node->connection, nullptr);
        return;
    }
    set_health(node, health, cause);
    node->probed_ms = clock_ms();
    timer_set(&node->next_probe, PROBE_INTERVAL_MS);
    redis_calls_wake(node->session);
}

static void shorten_interval(struct redis_node *node, int64_t interval_ms)
{
    int64_t due_ms = node->probed_ms + interval_ms, now_ms = clock_ms();
    if (timer_running(&node->next_probe) && due_ms < node->next_probe.deadline_ms)
        timer_set(&node->next_probe, due_ms > now_ms ? due_ms - now_ms : 0);
}

void redis_node_probe_soon(struct redis_node *node)
{
    shorten_interval(node, REDIS_RETRY_MS);
}

void redis_node_watch(struct redis_node *node)
{
    shorten_interval(node, REDIS_WATCH_MS);
}

void redis_node_rejected(struct redis_node *node, const redisReply *error)
{
    bool is_temporary = redis_error_kind(error) == REDIS_ERROR_TRY_AGAIN;
    set_health(node, is_temporary ? REDIS_DEGRADED : REDIS_REFUSED, redis_error_text(error));
    redis_connection_close(&node->connection, nullptr);
}

void redis_node_reconnect(struct redis_node *node, struct slice cause)
{
    set_health(node, REDIS_DEGRADED, cause);
    node->must_reconnect = true;
    redis_node_probe_soon(node);
}

static void on_login_reply(struct redis_connection *connection, const redisReply *reply)
{
    if (redis_is(reply, REDIS_REPLY_ERROR))
        redis_node_rejected(redis_node_of(connection), reply);
}

static void on_up(struct redis_connection *connection)
{
    struct redis_node *node = redis_node_of(connection);
    const struct redis_login *login = node->login;
    struct arena arena = {};
    const char *password =
        login->password ? login->password
                        : store_copy_password(&node->session->store->base, login->file, &arena);
    if (login->user)
        redis_connection_send(connection, on_login_reply, "AUTH %s %s", login->user,
                              password ? password : "");
    else if (password)
        redis_connection_send(connection, on_login_reply, "AUTH %s", password);
    arena_free(&arena);
    if (login->database)
        redis_connection_send(connection, on_login_reply, "SELECT %lld",
                              (long long)login->database);
    node->probe(node);
}

/* `failure` is null when we hung up, and the node's last_error already says why. */
static void on_down(struct redis_connection *connection, const char *failure)
{
    struct redis_node *node = redis_node_of(connection);
    if (failure)
        set_health(node, REDIS_DEGRADED, slice_of(failure));
    /* The next connection may lead to another server. */
    node->must_reconnect = node->is_noted = false;
    node->info = (struct redis_info){};
    node->scripts = (struct redis_scripts){};
    node->confirmed_until_ms = 0;

    node->probed_ms = clock_ms();
    timer_set(&node->next_probe, PROBE_INTERVAL_MS);
    /* No replica's acknowledgement can arrive now. */
    redis_calls_fail(&node->unacknowledged, node->last_error.text);
    redis_calls_reroute(node->session, &node->overflow);
    redis_calls_reroute(node->session, &node->outbox);
    redis_calls_wake(node->session);
}

static void on_probe_due(struct timer *timer)
{
    struct redis_node *node = CONTAINER_OF(timer, struct redis_node, next_probe);
    struct redis_session *session = node->session;
    if (node->is_seed || redis_map_has(&session->map, node))
        node->referenced_ms = clock_ms();

    if (clock_ms() - node->referenced_ms > FORGET_AFTER_MS)
        redis_node_free(node);
    else if (node->connection.conn)
        node->probe(node);
    else
        redis_connection_dial(&node->connection, &node->endpoint, session->store->tls);
}

void redis_node_start(struct redis_node *node, struct redis_session *session,
                      const struct endpoint *endpoint, const struct redis_login *login,
                      redis_probe *probe)
{
    static const struct redis_connection_events events = {on_up, on_down};
    node->session = session;
    node->endpoint = *endpoint;
    node->login = login;
    node->probe = probe;
    node->referenced_ms = clock_ms();
    set_health(node, REDIS_DEGRADED, SLICE("still connecting"));
    list_init(&node->outbox);
    list_init(&node->overflow);
    list_init(&node->unacknowledged);
    list_append(&session->nodes, &node->in_session);
    timer_init(&node->next_probe, session->loop, on_probe_due);
    redis_connection_init(&node->connection, session->loop, session->store->base.timeout_ms,
                          &events);
    redis_connection_dial(&node->connection, endpoint, session->store->tls);
}

void redis_node_free(struct redis_node *node)
{
    redis_connection_close(&node->connection, "no longer in use");
    redis_calls_forget(node->session, node);
    timer_stop(&node->next_probe);
    list_remove(&node->in_session);
    free(node);
}

struct redis_node *redis_node_find(struct redis_session *session, const struct endpoint *endpoint,
                                   redis_probe *probe)
{
    LIST_EACH(link, &session->nodes) {
        struct redis_node *node = CONTAINER_OF(link, struct redis_node, in_session);
        if (node->probe == probe && endpoint_equal(&node->endpoint, endpoint)) {
            node->referenced_ms = clock_ms();
            return node;
        }
    }
    return nullptr;
}

bool redis_node_read_address(const struct redis_node *node, struct slice host, int64_t port,
                             struct endpoint *endpoint)
{
    if (!host.size)
        host = slice_of(node->endpoint.name);
    if (host.size >= sizeof endpoint->name || slice_equal(host, SLICE("?")) || port <= 0 ||
        port > UINT16_MAX)
        return false;
    *endpoint = (struct endpoint){.port = (uint16_t)port, .tls = node->endpoint.tls};
    memcpy(endpoint->name, host.data, host.size);
    return true;
}
