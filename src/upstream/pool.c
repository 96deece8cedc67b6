#include "upstream/pool.h"

#include "base/clock.h"
#include "base/log.h"
#include "net/dial.h"
#include "upstream/descriptors.h"
#include "upstream/upstream.h"

#include <errno.h>

enum {
    AVOID_MS = 1000, /* after a backend failed to connect */
    DESCRIPTOR_RETRY_MS = 20
};

/* One request's try at connecting to one backend. */
struct candidate {
    struct conn_request *request;
    struct backend *backend;
    struct dial *dial; /* while under way */
};

static void release_slot(const struct conn_request *request)
{
    if (!request->is_http2)
        pool_release_slot(request->pool);
}

static void stop_waiting(struct conn_request *request)
{
    for (size_t i = 0; i < request->started; i++) {
        if (!request->candidates[i].dial)
            continue;
        dial_cancel(request->candidates[i].dial);
        descriptors_release();
    }
    free(request->candidates);
    timer_stop(&request->timer);
    request->candidates = nullptr;
    request->started = request->failed = 0;
    request->waiter = nullptr;
    request->pool = nullptr;
}

static int64_t time_left_ms(const struct conn_request *request)
{
    int64_t left_ms = request->deadline_ms - clock_ms();
    return left_ms > 0 ? left_ms : 0;
}

static void complete(struct conn_request *request, struct upstream_conn *conn, const char *failure)
{
    request->waited_ms = request->pool->settings->connect_timeout_ms - time_left_ms(request);
    stop_waiting(request);
    request->on_ready(request, conn, failure);
}

static bool is_unhealthy(const struct backend *backend)
{
    return backend->health && backend->health->is_failing;
}

size_t pool_skip_unhealthy(const struct pool *pool, size_t index)
{
    size_t first = index % pool->backend_count;
    for (size_t i = 0; i < pool->backend_count; i++) {
        size_t next = (first + i) % pool->backend_count;
        if (!is_unhealthy(&pool->backends[next]))
            return next;
    }
    return first;
}

static bool is_skipped(const struct backend *backend)
{
    size_t index = (size_t)(backend - backend->pool->backends);
    return is_unhealthy(backend) && pool_skip_unhealthy(backend->pool, index) != index;
}

static bool suits(const struct conn_request *request, const struct backend *backend)
{
    return !request->needs_good_reputation || reputation_is_good(backend->reputation);
}

static bool accepts(const void *request, const void *backend)
{
    return suits(request, backend) && !is_skipped(backend);
}

void pool_recycle(struct upstream_conn *conn)
{
    if (!upstream_conn_set_idle(conn) || !upstream_conn_must_yield_slot(conn))
        return;
    struct pool *pool = conn->backend->pool;
    struct conn_request *next = conn_is_quiet(conn->socket)
                                    ? slots_next_in_group(pool->slots, pool, accepts, conn->backend)
                                    : nullptr;
    if (next)
        complete(next, upstream_conn_take(conn, false), nullptr);
    else
        upstream_conn_close(conn);
}

static struct upstream_conn *take_idle_conn(struct backend *backend,
                                            const struct conn_request *request, bool verify)
{
    for (struct list *idle; suits(request, backend) && (idle = list_shift(&backend->idle_conns));) {
        struct upstream_conn *conn = CONTAINER_OF(idle, struct upstream_conn, idle);
        if (clock_ms() >= conn->idle_until_ms)
            upstream_conn_close(conn);
        else if ((conn = upstream_conn_take(conn, verify)))
            return conn;
    }
    return nullptr;
}

/* One connection that stays is enough to show what the upstream does with it. */
bool pool_can_spare(const struct upstream_conn *conn, const struct conn_request *request)
{
    return !suits(request, conn->backend) && !list_empty(&conn->backend->idle_conns);
}

size_t pool_choose_backend(struct pool *pool)
{
    for (size_t skipped = 0;; skipped++) {
        size_t index = pool_skip_unhealthy(pool, pool->turn);
        pool->turn = index + 1;
        struct backend *backend = &pool->backends[index];
        if (!backend->avoid_until_ms || skipped == pool->backend_count)
            return index;
        if (backend->avoid_until_ms <= clock_ms()) {
            backend->avoid_until_ms = clock_ms() + AVOID_MS; /* one request tries it for all */
            return index;
        }
    }
}

void pool_note_health(struct backend *backend, const char *failure)
{
    if (backend->pool->settings->is_for_health_check)
        return;
    if (failure && !backend->avoid_until_ms)
        log_error("cannot connect to the upstream at %s: %s",
                  endpoint_format(backend->endpoint).text, failure);
    if (!failure && backend->avoid_until_ms)
        log_info("the upstream at %s is reachable again", endpoint_format(backend->endpoint).text);
    backend->avoid_until_ms = failure ? clock_ms() + AVOID_MS : 0;
}

static void on_connected(struct candidate *winner, struct conn *socket)
{
    struct conn_request *request = winner->request;
    for (struct candidate *overtaken = request->candidates; overtaken < winner; overtaken++)
        if (overtaken->dial && !request->was_delayed)
            pool_note_health(overtaken->backend, strerror(ETIMEDOUT));
    if (!request->is_http2)
        pool_note_health(winner->backend, nullptr);
    complete(request, upstream_conn_new(winner->backend, socket, !request->is_http2), nullptr);
}

static void dial_next_backend(struct conn_request *request);

static void on_dial_done(void *owner, struct conn *socket, const char *failure)
{
    struct candidate *candidate = owner;
    struct conn_request *request = candidate->request;
    struct pool *pool = request->pool;
    candidate->dial = nullptr;
    if (socket) {
        socket->on_detach = descriptors_release;
        on_connected(candidate, socket);
        return;
    }
    descriptors_release();

    bool has_time = time_left_ms(request) > 0;
    bool queued_too_long = !has_time && request->was_delayed && pool->slots;
    if (has_time || !request->was_delayed)
        pool_note_health(candidate->backend, failure);
    request->failed++;
    if (has_time && request->started < request->candidate_count) {
        dial_next_backend(request);
    } else if (request->failed == request->started) {
        release_slot(request);
        complete(request, nullptr, queued_too_long ? nullptr : failure);
    }
}

/* A backend that swallows packets must leave time for the others, so the next starts after an equal
 * share of the time. The earlier ones go on, since they may merely be slow. */
static void dial_next_backend(struct conn_request *request)
{
    if (!descriptors_take()) {
        request->was_delayed = true;
        timer_set(&request->timer, DESCRIPTOR_RETRY_MS);
        return;
    }
    struct pool *pool = request->pool;
    int64_t left_ms = time_left_ms(request);
    size_t untried = request->candidate_count - request->started;
    struct candidate *candidate = &request->candidates[request->started++];
    const struct backend *backend = candidate->backend;
    candidate->dial = dial_start(pool->loop, &(struct dial_request){
                                                 .endpoint = backend->endpoint,
                                                 .tls = pool->settings->tls,
                                                 .session = backend->session,
                                                 .offers_h2 = request->is_http2,
                                                 .timeout_ms = left_ms,
                                                 .on_done = on_dial_done,
                                                 .owner = candidate,
                                             });
    if (untried > 1)
        timer_set(&request->timer, left_ms / (int64_t)untried);
    else
        timer_clear(&request->timer);
}

/* There is always a first, however health changes meanwhile. */
static void list_candidates(struct conn_request *request)
{
    struct pool *pool = request->pool;
    size_t first = pool_skip_unhealthy(pool, request->first_backend);
    request->candidates = memory_alloc(pool->backend_count * sizeof *request->candidates);
    request->candidate_count = 0;
    for (size_t i = 0; i < pool->backend_count; i++) {
        struct backend *backend = &pool->backends[(first + i) % pool->backend_count];
        if (i == 0 || !is_skipped(backend))
            request->candidates[request->candidate_count++] =
                (struct candidate){.request = request, .backend = backend};
    }
}

/* A request for HTTP/1 holds a slot from here on. */
static void start_connecting(void *owner)
{
    struct conn_request *request = owner;
    const struct pool *pool = request->pool;
    request->waiter = nullptr;
    request->was_delayed = time_left_ms(request) < pool->settings->connect_timeout_ms / 2;
    list_candidates(request);
    dial_next_backend(request);
}

static void on_timer(struct timer *timer)
{
    struct conn_request *request = CONTAINER_OF(timer, struct conn_request, timer);
    if (request->waiter) {
        slots_cancel(request->waiter);
        complete(request, nullptr, nullptr);
    } else if (time_left_ms(request)) {
        dial_next_backend(request);
    } else if (request->failed == request->started) { /* no descriptor came free */
        release_slot(request);
        complete(request, nullptr, nullptr);
    }
}

static void start_waiting(struct pool *pool, struct conn_request *request)
{
    request->pool = pool;
    request->deadline_ms = clock_ms() + pool->settings->connect_timeout_ms - request->waited_ms;
    timer_init(&request->timer, pool->loop, on_timer);
}

void pool_dial_h2(struct backend *first, struct conn_request *request)
{
    request->is_http2 = true;
    request->first_backend = (size_t)(first - first->pool->backends);
    start_waiting(first->pool, request);
    start_connecting(request);
}

struct upstream_conn *pool_acquire(struct pool *pool, struct conn_request *request, bool verify)
{
    request->first_backend = pool_choose_backend(pool);
    struct upstream_conn *conn =
        take_idle_conn(&pool->backends[request->first_backend], request, verify);
    if (conn)
        return conn;

    start_waiting(pool, request);
    request->waiter = pool->slots
                          ? slots_take(pool->slots, pool->loop, pool, start_connecting, request)
                          : nullptr;
    if (!request->waiter) {
        start_connecting(request);
        return nullptr;
    }

    /* Out of slots, any backend's idle connection beats waiting. */
    for (size_t i = 0; i < pool->backend_count && !conn; i++)
        if (!is_skipped(&pool->backends[i]))
            conn = take_idle_conn(&pool->backends[i], request, verify);
    if (conn)
        pool_cancel(request);
    else
        timer_set(&request->timer, time_left_ms(request));
    return conn;
}

void pool_cancel(struct conn_request *request)
{
    if (!request->pool)
        return;
    if (request->waiter)
        slots_cancel(request->waiter);
    else
        release_slot(request);
    stop_waiting(request);
}

void pool_prepare(const struct upstream_settings *settings)
{
    slots_set_limit(slots_for(settings->name),
                    settings->max_connections ? settings->max_connections : INT64_MAX);
}

struct pool *pool_new(struct loop *loop, const struct upstream_settings *settings)
{
    size_t count = settings->endpoints.count;
    struct pool *pool = memory_zeroed(sizeof *pool + count * sizeof pool->backends[0]);
    pool->loop = loop;
    pool->settings = settings;
    pool->slots = settings->max_connections ? slots_for(settings->name) : nullptr;
    pool->backend_count = count;
    for (size_t i = 0; i < count; i++) {
        struct backend *backend = &pool->backends[i];
        struct address literal;
        backend->pool = pool;
        backend->endpoint = &settings->endpoints.items[i];
        backend->reputation = reputation_for(backend->endpoint);
        backend->health = settings->health_path ? health_for(settings, backend->endpoint) : nullptr;
        backend->is_named = !address_from_endpoint(&literal, backend->endpoint);
        list_init(&backend->idle_conns);
    }
    return pool;
}

void pool_free(struct pool *pool)
{
    for (size_t i = 0; i < pool->backend_count; i++) {
        if (pool->backends[i].h2)
            pool->backends[i].free_h2(pool->backends[i].h2);
        for (struct list *idle; (idle = list_shift(&pool->backends[i].idle_conns));)
            upstream_conn_close(CONTAINER_OF(idle, struct upstream_conn, idle));
        SSL_SESSION_free(pool->backends[i].session);
    }
    free(pool);
}
