#include "upstream/h2_pool.h"

#include "base/clock.h"
#include "upstream/descriptors.h"
#include "upstream/pool.h"

#include <errno.h>
#include <sys/param.h>

enum {
    MAX_STREAMS = 128, /* on one connection, since losing it blocks all their keys */
    MAX_RESETS = 50,   /* well below what servers take for an attack */
    MAX_ROUNDS = 3,    /* over the backends, since a restart may catch a connection as it opens */
    MAX_HEAD_SIZE = 256 * 1024,
    SILENCE_MS = 1000, /* after a request; a connection that is silent for longer may be dead */
    IDLE_CHECK_MS = 250
};

struct h2_pool {
    struct backend *backend; /* null once closed */
    struct loop *loop;
    const struct h2_role *role;
    struct list conns; /* the latest used first */
    struct list waiters;
    size_t waiter_count;
    size_t opening;      /* connections that are dialing or greeting */
    size_t stream_limit; /* as last heard, and so what to expect of those */
    struct task task;
};

enum h2_conn_state {
    H2_DIALING,
    H2_GREETING, /* until the upstream's SETTINGS allow a stream */
    H2_OPEN,
    H2_RETIRED
};

struct h2_conn {
    enum h2_conn_state state;
    struct h2_pool *pool;
    struct list link;
    struct conn_request dial;
    struct upstream_conn *conn;
    struct h2_session session;
    struct timer timer;
    size_t stream_limit;
    bool is_unshared;    /* until its stream closes */
    bool streams_bodies; /* as its streams' waiters said */
    unsigned resets;
    int64_t trusted_until_ms, idle_until_ms;
};

static const char no_settings[] = "it allowed no HTTP/2 stream in time";

static struct h2_pool *pool_of(struct backend *backend, const struct h2_role *role);

static struct h2_conn *conn_of(const struct h2_session *session)
{
    return CONTAINER_OF(session, struct h2_conn, session);
}

static const struct upstream_settings *settings_of(const struct h2_pool *pool)
{
    return pool->backend->pool->settings;
}

/* The queue. */

static void serve_soon(struct h2_pool *pool)
{
    if (pool->waiter_count)
        loop_defer(pool->loop, &pool->task);
}

static void enqueue(struct h2_pool *pool, struct h2_waiter *waiter)
{
    waiter->pool = pool;
    list_append(&pool->waiters, &waiter->link);
    pool->waiter_count++;
    serve_soon(pool);
}

void h2_pool_cancel(struct h2_waiter *waiter)
{
    list_remove(&waiter->link);
    if (waiter->pool)
        waiter->pool->waiter_count--;
    waiter->pool = nullptr;
}

static bool has_excess_waiters(const struct h2_pool *pool)
{
    return pool->waiter_count > pool->opening * pool->stream_limit;
}

/* Takes out the next of those for whom the connections that are opening will have no room. */
static struct h2_waiter *take_excess_waiter(struct h2_pool *pool)
{
    if (!has_excess_waiters(pool))
        return nullptr;
    struct list *link = pool->opening ? pool->waiters.previous : pool->waiters.next;
    struct h2_waiter *waiter = CONTAINER_OF(link, struct h2_waiter, link);
    h2_pool_cancel(waiter);
    return waiter;
}

static struct stream_failure unsent(const char *cause)
{
    if (cause)
        return (struct stream_failure){.error = STREAM_UNREACHABLE, .detail = cause};
    return (struct stream_failure){.error = STREAM_NO_CONNECTION,
                                   .detail = "no connection came free"};
}

struct stream_failure h2_pool_obstacle(const struct h2_waiter *waiter)
{
    if (!waiter->pool) /* it waits for a slot */
        return unsent(nullptr);
    LIST_EACH(link, &waiter->pool->conns) {
        const struct h2_conn *conn = CONTAINER_OF(link, struct h2_conn, link);
        if (conn->state == H2_GREETING)
            return unsent(no_settings);
        if (conn->state == H2_DIALING && conn->dial.started)
            return unsent(strerror(ETIMEDOUT));
    }
    return unsent(nullptr);
}

/* Closing. */

void h2_conn_free(struct h2_session *session)
{
    conn_close(session->conn); /* only now, so that a last GOAWAY has left */
    free(conn_of(session));
}

/* The streams that this fails may take the pool with them. */
static void close_conn(struct h2_conn *conn)
{
    list_remove(&conn->link);
    timer_stop(&conn->timer);
    if (conn->state < H2_OPEN)
        conn->pool->opening--;
    pool_cancel(&conn->dial);
    if (conn->conn)
        upstream_conn_detach(conn->conn);
    if (conn->state == H2_DIALING)
        free(conn);
    else
        h2_session_close(&conn->session);
}

/* The connection took no stream. Those who counted on it go on to the next backend. */
static void fail_greeting(struct h2_conn *conn, const char *cause)
{
    struct h2_pool *pool = conn->pool;
    struct pool *all = pool->backend->pool;
    size_t next = pool_skip_unhealthy(all, (size_t)(pool->backend - all->backends + 1));
    struct stream_failure failure = unsent(cause);
    if (conn->state == H2_GREETING)
        pool_note_health(pool->backend, cause);
    close_conn(conn);

    struct list moving; /* apart, since the next backend may be this one */
    list_init(&moving);
    for (struct h2_waiter *waiter; (waiter = take_excess_waiter(pool));)
        list_append(&moving, &waiter->link);
    for (struct list *link; (link = list_shift(&moving));) {
        struct h2_waiter *waiter = CONTAINER_OF(link, struct h2_waiter, link);
        if (++waiter->backends_tried < MAX_ROUNDS * all->backend_count)
            enqueue(pool_of(&all->backends[next], pool->role), waiter);
        else
            waiter->on_failure(waiter, &failure);
    }
}

/* Of one that is ending: another like it would be no use. */
static bool took_no_stream(const struct h2_conn *conn)
{
    return conn->state == H2_GREETING ||
           (conn->state == H2_OPEN && !conn->session.failure && conn->pool->waiter_count &&
            nghttp2_session_get_next_stream_id(conn->session.nghttp2) == 1);
}

void h2_conn_on_finished(struct h2_session *session, const char *detail)
{
    struct h2_conn *conn = conn_of(session);
    if (session->is_closed)
        return;
    if (took_no_stream(conn)) {
        struct error cause;
        error_set(&cause, "it did not begin HTTP/2: %s", detail);
        fail_greeting(conn, cause.text);
        return;
    }
    session->failure = detail; /* for its streams to report */
    close_conn(conn);
}

/* Between streams. */

static void check_idle(struct h2_conn *conn)
{
    if (conn->session.stream_count)
        return;
    int64_t left_ms = MIN(conn->idle_until_ms, conn->trusted_until_ms) - clock_ms();
    if (conn->state == H2_RETIRED || left_ms <= 0 || descriptors_are_short())
        h2_session_fail(&conn->session, NGHTTP2_NO_ERROR, "the connection was unused");
    else
        timer_set(&conn->timer, MIN(left_ms, IDLE_CHECK_MS));
}

static void start_idling(struct h2_conn *conn)
{
    int64_t idle_ms = settings_of(conn->pool)->idle_timeout_ms;
    conn->is_unshared = false;
    conn->idle_until_ms = clock_ms() + idle_ms;
    timer_set(&conn->timer, conn->state == H2_RETIRED ? 0 : MIN(idle_ms, IDLE_CHECK_MS));
}

static void on_timer(struct timer *timer)
{
    struct h2_conn *conn = CONTAINER_OF(timer, struct h2_conn, timer);
    if (conn->state == H2_GREETING)
        fail_greeting(conn, no_settings);
    else
        check_idle(conn);
}

void h2_conn_retire(struct h2_session *session)
{
    struct h2_conn *conn = conn_of(session);
    if (conn->state != H2_OPEN || session->is_closed)
        return;
    conn->state = H2_RETIRED;
    timer_set(&conn->timer, 0);
}

void h2_conn_doubt(struct h2_session *session)
{
    conn_of(session)->trusted_until_ms = 0;
}

void h2_conn_on_stream_closed(struct h2_session *session, const struct h2_stream *stream)
{
    struct h2_conn *conn = conn_of(session);
    if (session->is_closed)
        return;
    if (stream->is_reset_by_us && ++conn->resets == MAX_RESETS)
        h2_conn_retire(session);
    if (!session->stream_count)
        start_idling(conn);
    serve_soon(conn->pool);
}

/* Opening. */

static void note_settings(struct h2_conn *conn)
{
    struct h2_pool *pool = conn->pool;
    uint32_t allowed = nghttp2_session_get_remote_settings(conn->session.nghttp2,
                                                           NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS);
    conn->stream_limit = MIN(allowed, settings_of(pool)->idle_timeout_ms ? MAX_STREAMS : 1);
    if (!allowed)
        return;
    pool->stream_limit = conn->stream_limit;
    serve_soon(pool);
    if (conn->state != H2_GREETING)
        return;
    conn->state = H2_OPEN;
    pool->opening--;
    pool_note_health(pool->backend, nullptr);
    upstream_conn_keep_session(conn->conn);
    start_idling(conn);
}

void h2_conn_on_frame(struct h2_session *session, const nghttp2_frame *frame)
{
    struct h2_conn *conn = conn_of(session);
    conn->trusted_until_ms = clock_ms() + MAX(settings_of(conn->pool)->idle_timeout_ms, SILENCE_MS);
    if (frame->hd.type == NGHTTP2_SETTINGS)
        note_settings(conn);
    else if (frame->hd.type == NGHTTP2_GOAWAY && took_no_stream(conn))
        fail_greeting(conn, "it began HTTP/2 with a GOAWAY");
    else if (frame->hd.type == NGHTTP2_GOAWAY)
        h2_conn_retire(session);
}

static bool has_agreed_to_h2(const struct conn *socket)
{
    const unsigned char *protocol;
    unsigned size = 0;
    if (socket->ssl)
        SSL_get0_alpn_selected(socket->ssl, &protocol, &size);
    return !socket->ssl || size; /* nothing else was offered */
}

static void join_pool(struct h2_conn *conn, struct h2_pool *pool)
{
    conn->pool = pool;
    list_prepend(&pool->conns, &conn->link);
    pool->opening++;
}

/* The dial failed over, and those who counted on it go along. */
static void move_to(struct h2_conn *conn, struct h2_pool *to)
{
    struct h2_pool *from = conn->pool;
    list_remove(&conn->link);
    from->opening--;
    join_pool(conn, to);
    for (struct h2_waiter *waiter; (waiter = take_excess_waiter(from));)
        enqueue(to, waiter);
}

static void on_dialed(struct conn_request *dial, struct upstream_conn *opened, const char *cause)
{
    struct h2_conn *conn = CONTAINER_OF(dial, struct h2_conn, dial);
    struct h2_pool *pool = conn->pool;
    if (!opened) {
        struct stream_failure failure = unsent(cause);
        close_conn(conn);
        for (struct h2_waiter *waiter; (waiter = take_excess_waiter(pool));)
            waiter->on_failure(waiter, &failure);
        return;
    }
    const struct pool *all = pool->backend->pool;
    if (opened->backend != pool->backend)
        move_to(conn, pool_of(opened->backend, pool->role));
    conn->conn = opened;
    conn->state = H2_GREETING;
    conn_keep_alive(opened->socket); /* a gRPC call may rest for ever, and its host vanish */
    h2_session_start(&conn->session, pool->role, opened->socket, MAX_HEAD_SIZE, 0);
    /* One that says nothing must leave time for the others. */
    timer_set(&conn->timer,
              (all->settings->connect_timeout_ms - dial->waited_ms) / (int64_t)all->backend_count);
    if (!has_agreed_to_h2(opened->socket))
        fail_greeting(conn, "it did not agree to HTTP/2 by ALPN");
}

static void open_conn(struct h2_pool *pool)
{
    struct h2_conn *conn = memory_zeroed(sizeof *conn);
    conn->dial.on_ready = on_dialed;
    timer_init(&conn->timer, pool->loop, on_timer);
    join_pool(conn, pool);
    pool_dial_h2(pool->backend, &conn->dial);
}

/* Giving out room. */

static bool has_room(struct h2_conn *conn, const struct h2_waiter *waiter)
{
    struct h2_session *session = &conn->session;
    bool may_share =
        !waiter->goes_alone && !conn->is_unshared && waiter->streams_body == conn->streams_bodies;
    size_t limit = may_share ? MAX_STREAMS : 1;
    if (conn->state != H2_OPEN || session->stream_count >= MIN(limit, conn->stream_limit) ||
        clock_ms() >= conn->trusted_until_ms)
        return false;
    /* A close that the loop has not seen yet would block a guarded request's key. */
    bool is_gone = session->failure || session->conn->failure ||
                   (waiter->is_guarded && !session->stream_count && conn_was_closed(session->conn));
    if (is_gone || upstream_conn_is_old(conn->conn) ||
        !nghttp2_session_check_request_allowed(session->nghttp2))
        h2_conn_retire(session);
    return conn->state == H2_OPEN;
}

static bool give_room(struct h2_pool *pool, struct h2_waiter *waiter)
{
    LIST_EACH(link, &pool->conns) {
        struct h2_conn *conn = CONTAINER_OF(link, struct h2_conn, link);
        if (!has_room(conn, waiter))
            continue;
        list_remove(link);
        list_prepend(&pool->conns, link);
        conn->is_unshared = waiter->goes_alone;
        conn->streams_bodies = waiter->streams_body;
        conn->trusted_until_ms = MIN(conn->trusted_until_ms, clock_ms() + SILENCE_MS);
        if (!settings_of(pool)->idle_timeout_ms)
            h2_conn_retire(&conn->session);
        h2_pool_cancel(waiter);
        waiter->on_room(waiter, &conn->session);
        return true;
    }
    return false;
}

static void serve(struct task *task)
{
    struct h2_pool *pool = CONTAINER_OF(task, struct h2_pool, task);
    if (!pool->backend) {
        free(pool);
        return;
    }
    LIST_EACH(link, &pool->waiters)
        if (!give_room(pool, CONTAINER_OF(link, struct h2_waiter, link)))
            break;
    while (has_excess_waiters(pool))
        open_conn(pool);
}

void h2_pool_acquire(struct pool *pool, struct h2_waiter *waiter)
{
    struct h2_pool *chosen = pool_of(&pool->backends[pool_choose_backend(pool)], waiter->role);
    waiter->backends_tried = 0;
    if (chosen->waiter_count || !give_room(chosen, waiter))
        enqueue(chosen, waiter);
}

/* The memory goes later, since the last waiter's failure may be what brought this about. */
static void close_pool(struct h2_pool *pool)
{
    LIST_EACH(link, &pool->conns)
        close_conn(CONTAINER_OF(link, struct h2_conn, link));
    pool->backend = nullptr;
    loop_defer(pool->loop, &pool->task);
}

static struct h2_pool *pool_of(struct backend *backend, const struct h2_role *role)
{
    if (backend->h2)
        return backend->h2;
    struct h2_pool *pool = memory_alloc(sizeof *pool);
    *pool = (struct h2_pool){.backend = backend,
                             .loop = backend->pool->loop,
                             .role = role,
                             .stream_limit = MAX_STREAMS,
                             .task.run = serve};
    list_init(&pool->conns);
    list_init(&pool->waiters);
    backend->h2 = pool;
    backend->free_h2 = close_pool;
    return pool;
}
