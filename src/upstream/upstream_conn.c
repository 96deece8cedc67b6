#include "upstream/upstream_conn.h"

#include "base/clock.h"
#include "base/metrics.h"
#include "upstream/descriptors.h"

#include <sys/param.h>

enum {
    SLOT_CHECK_MS = 10,        /* how often an idle connection asks whether its slot is wanted */
    DESCRIPTOR_CHECK_MS = 250, /* the same for its descriptor */
    KEPT_MS = 400,            /* idle for this long, it was kept open; a later close is a timeout */
    RESERVED_SLOT_MS = 2000,  /* a reserved one keeps its slot for this long, wanted or not */
    NAMED_CONN_MS = 60 * 1000 /* a name may have moved while its old address still answers */
};

struct upstream_conn *upstream_conn_new(struct backend *backend, struct conn *socket,
                                        bool holds_slot)
{
    struct upstream_conn *conn = memory_zeroed(sizeof *conn);
    conn->socket = socket;
    conn->backend = backend;
    conn->holds_slot = holds_slot;
    conn->opened_ms = clock_ms();
    timer_init(&conn->timer, backend->pool->loop, nullptr); /* start_idling() sets the callback */
    metric_add(METRIC_UPSTREAM_CONNECTIONS, 1);
    return conn;
}

static void stop_idling(struct upstream_conn *conn)
{
    list_remove(&conn->idle);
    timer_clear(&conn->timer);
    if (conn->reserved_at)
        *conn->reserved_at = nullptr;
    conn->reserved_at = nullptr;
}

struct conn *upstream_conn_detach(struct upstream_conn *conn)
{
    struct conn *socket = conn->socket;
    stop_idling(conn);
    timer_stop(&conn->timer);
    if (conn->holds_slot)
        pool_release_slot(conn->backend->pool);
    metric_add(METRIC_UPSTREAM_CONNECTIONS, -1);
    free(conn);
    return socket;
}

/* TLS 1.3 sends its tickets after the handshake, so they are collected after the first use. */
void upstream_conn_keep_session(struct upstream_conn *conn)
{
    SSL *ssl = conn->socket->ssl;
    if (!ssl || conn->was_reused || !SSL_SESSION_is_resumable(SSL_get0_session(ssl)))
        return;
    SSL_SESSION_free(conn->backend->session);
    conn->backend->session = SSL_SESSION_dup(SSL_get0_session(ssl));
}

void upstream_conn_close(struct upstream_conn *conn)
{
    upstream_conn_keep_session(conn);
    conn_close(upstream_conn_detach(conn));
}

void upstream_conn_note_closed(struct upstream_conn *conn)
{
    reputation_note_closed(conn->backend->reputation);
}

static void on_idle_end(void *owner)
{
    struct upstream_conn *conn = owner;
    if (clock_ms() - conn->idle_since_ms < KEPT_MS)
        upstream_conn_note_closed(conn);
    upstream_conn_close(conn);
}

/* Bytes that nobody asked for must never pass for the next request's response. */
static size_t on_idle_data(void *conn, struct slice input)
{
    on_idle_end(conn);
    return input.size;
}

/* When an idle connection will have shown that its upstream keeps connections open. */
static int64_t proof_time_ms(const struct upstream_conn *conn)
{
    int64_t idle_ms = conn->backend->pool->settings->idle_timeout_ms;
    return conn->idle_since_ms + (idle_ms < KEPT_MS ? idle_ms : KEPT_MS);
}

/* The oldest idle connection may keep its slot until it gives that proof, if the queue can wait so
 * long. Otherwise an upstream that is always at its limit could never give it. */
static bool is_proving_keep_alive(const struct upstream_conn *conn)
{
    const struct backend *backend = conn->backend;
    return reputation_awaits_proof(backend->reputation) &&
           backend->idle_conns.previous == &conn->idle &&
           backend->pool->settings->connect_timeout_ms / 2 > KEPT_MS;
}

bool upstream_conn_must_yield_slot(const struct upstream_conn *conn)
{
    struct slots *slots = conn->backend->pool->slots;
    return slots && slots_are_wanted(slots) && !is_proving_keep_alive(conn);
}

static void set_idle_timer(struct upstream_conn *conn)
{
    int64_t now_ms = clock_ms(), due_ms = conn->idle_until_ms, proof_ms = proof_time_ms(conn);
    if (reputation_awaits_proof(conn->backend->reputation) && proof_ms < due_ms &&
        proof_ms > now_ms)
        due_ms = proof_ms;
    timer_set(&conn->timer, conn->backend->pool->slots ? SLOT_CHECK_MS
                                                       : MIN(due_ms - now_ms, DESCRIPTOR_CHECK_MS));
}

static void on_idle_timer(struct timer *timer)
{
    struct upstream_conn *conn = CONTAINER_OF(timer, struct upstream_conn, timer);
    struct reputation *reputation = conn->backend->reputation;
    int64_t now_ms = clock_ms();
    if (reputation_awaits_proof(reputation) && now_ms >= proof_time_ms(conn) &&
        conn_is_quiet(conn->socket))
        reputation_note_kept(reputation);
    if (now_ms >= conn->idle_until_ms || upstream_conn_must_yield_slot(conn) ||
        descriptors_are_short())
        upstream_conn_close(conn);
    else
        set_idle_timer(conn);
}

static void on_reserved_timer(struct timer *timer)
{
    struct upstream_conn *conn = CONTAINER_OF(timer, struct upstream_conn, timer);
    if (upstream_conn_must_yield_slot(conn))
        upstream_conn_close(conn);
    else
        timer_set(timer, SLOT_CHECK_MS);
}

/* After a whole response. False if the connection is gone. */
static bool start_idling(struct upstream_conn *conn, void (*on_timer)(struct timer *timer))
{
    static const struct conn_events idle_events = {.on_data = on_idle_data, .on_end = on_idle_end};
    struct conn *socket = conn->socket;
    /* The upstream's idle clock starts at its last write, however much later that is read. */
    conn->idle_since_ms = conn->paused_since_ms ? conn->paused_since_ms : clock_ms();
    conn->paused_since_ms = 0;
    if (socket->failure || socket->peer_finished) {
        on_idle_end(conn);
        return false;
    }
    if (conn->was_reused)
        reputation_note_kept(conn->backend->reputation);
    upstream_conn_keep_session(conn);
    conn->was_reused = true;
    conn->timer.expire = on_timer;
    if (socket->paused)
        conn_resume(socket);
    conn_attach(socket, &idle_events, conn);
    return true;
}

bool upstream_conn_is_old(const struct upstream_conn *conn)
{
    return conn->backend->is_named && clock_ms() - conn->opened_ms > NAMED_CONN_MS;
}

bool upstream_conn_set_idle(struct upstream_conn *conn)
{
    if (!start_idling(conn, on_idle_timer))
        return false;
    struct backend *backend = conn->backend;
    int64_t now_ms = clock_ms();
    conn->idle_until_ms = conn->idle_since_ms + backend->pool->settings->idle_timeout_ms;
    if (now_ms >= conn->idle_until_ms || upstream_conn_is_old(conn)) {
        upstream_conn_close(conn);
        return false;
    }
    list_prepend(&backend->idle_conns, &conn->idle);
    set_idle_timer(conn);
    return true;
}

void upstream_conn_reserve(struct upstream_conn *conn, struct upstream_conn **place)
{
    if (!start_idling(conn, on_reserved_timer))
        return;
    conn->reserved_at = place;
    *place = conn;
    if (conn->backend->pool->slots)
        timer_set(&conn->timer, RESERVED_SLOT_MS);
}

struct upstream_conn *upstream_conn_take(struct upstream_conn *conn, bool verify)
{
    stop_idling(conn);
    if (!verify || conn_is_quiet(conn->socket))
        return conn;
    on_idle_end(conn);
    return nullptr;
}

void upstream_conn_move(struct upstream_conn *conn, struct pool *pool)
{
    const struct backend *from = conn->backend;
    for (size_t i = 0; i < pool->backend_count && pool->slots == from->pool->slots; i++) {
        struct backend *to = &pool->backends[i];
        if (to->reputation == from->reputation && to->endpoint->tls == from->endpoint->tls) {
            conn->backend = to;
            return;
        }
    }
    upstream_conn_close(conn);
}
