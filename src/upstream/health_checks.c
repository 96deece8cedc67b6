#include "upstream/health_checks.h"

#include "base/memory.h"
#include "base/timer.h"
#include "upstream/upstream.h"

#include <sys/param.h>

enum {
    INTERVAL_MS = 1000, /* from the end of one check to the next */
    CONNECT_MS = 2000,
    TIMEOUT_MS = 5000 /* for all of it */
};

struct health_check {
    struct health *health;
    const char *path;
    struct upstream_settings settings; /* for a pool of this address alone */
    struct pool *pool;
    struct stream *stream; /* while asking */
    int status;            /* 0 until the response's head */
    struct timer timer;
};

static void rest(struct health_check *check)
{
    check->stream = nullptr;
    timer_set(&check->timer, INTERVAL_MS);
}

static void on_interim(void *, struct response *)
{
}

static void on_head(void *owner, struct response *response, bool)
{
    struct health_check *check = owner;
    struct error failure;
    check->status = response->status;
    error_set(&failure, "it answered %d", check->status);
    health_note(check->health, check->status < 400 ? nullptr : failure.text);
}

/* The body is read only so that the service sees no broken connection. */
static void on_data(void *, struct slice)
{
}

static void on_end(void *check, const struct headers *)
{
    rest(check);
}

static void on_failure(void *owner, const struct stream_failure *failure)
{
    struct health_check *check = owner;
    /* Our own lack of descriptors says nothing of the address. */
    if (!check->status && failure->error != STREAM_NO_CONNECTION)
        health_note(check->health, failure->detail);
    rest(check);
}

static void time_out(void *owner)
{
    struct health_check *check = owner;
    stream_abort(check->stream);
    on_failure(check, &(struct stream_failure){.error = STREAM_STALLED,
                                               .detail = "it did not answer in time"});
}

static void ask(struct health_check *check)
{
    static const struct stream_events events = {.on_interim = on_interim,
                                                .on_head = on_head,
                                                .on_data = on_data,
                                                .on_silence = time_out,
                                                .on_end = on_end,
                                                .on_failure = on_failure};
    struct arena arena = {};
    struct upstream_request request = {
        .method = SLICE("GET"), .target = slice_of(check->path), .timeout_ms = TIMEOUT_MS};
    headers_add(&request.headers, &arena, SLICE("User-Agent"), SLICE("idemproxy-health-check"));
    check->status = 0;
    check->stream = upstream_open(check->pool, &request, &events, check);
    timer_set(&check->timer, TIMEOUT_MS);
    arena_free(&arena);
}

static void on_timer(struct timer *timer)
{
    struct health_check *check = CONTAINER_OF(timer, struct health_check, timer);
    if (check->stream)
        time_out(check);
    else
        ask(check);
}

/* Each check has a new connection, and does not queue behind requests for it. */
static void start(struct health_check *check, struct loop *loop,
                  const struct upstream_settings *upstream, struct endpoint *endpoint)
{
    check->path = upstream->health_path;
    check->settings = (struct upstream_settings){
        .name = upstream->name,
        .endpoints = {endpoint, 1},
        .protocol = upstream->protocol,
        .tls = upstream->tls,
        .host_header = upstream->host_header,
        .connect_timeout_ms = MIN(upstream->connect_timeout_ms, CONNECT_MS),
        .is_for_health_check = true,
    };
    check->pool = pool_new(loop, &check->settings);
    timer_init(&check->timer, loop, on_timer);
    timer_set(&check->timer, 0);
}

static bool is_checked(const struct health_checks *checks, const struct health *health)
{
    for (size_t i = 0; i < checks->count; i++)
        if (checks->results[i] == health)
            return true;
    return false;
}

static void add_upstream(struct health_checks *checks, struct loop *loop,
                         const struct upstream_settings *upstream)
{
    for (size_t i = 0; i < upstream->endpoints.count; i++) {
        struct health *health = health_for(upstream, &upstream->endpoints.items[i]);
        if (is_checked(checks, health))
            continue;
        struct health_check *check = &checks->items[checks->count];
        checks->results[checks->count++] = check->health = health;
        start(check, loop, upstream, &upstream->endpoints.items[i]);
    }
}

void health_checks_configure(struct health_checks *checks, struct loop *loop,
                             const struct upstream_settings *upstreams, size_t upstream_count)
{
    size_t most = 0;
    for (size_t i = 0; i < upstream_count; i++)
        most += upstreams[i].endpoints.count;
    struct health_checks next = {.results = memory_alloc(most * sizeof(struct health *)),
                                 .items = memory_zeroed(most * sizeof *next.items)};
    for (size_t i = 0; i < upstream_count; i++)
        if (upstreams[i].health_path)
            add_upstream(&next, loop, &upstreams[i]);

    for (size_t i = 0; i < checks->count; i++)
        if (!is_checked(&next, checks->results[i]))
            health_forget(checks->results[i]);
    health_checks_free(checks);
    *checks = next;
}

void health_checks_free(struct health_checks *checks)
{
    for (size_t i = 0; i < checks->count; i++) {
        struct health_check *check = &checks->items[i];
        if (check->stream)
            stream_abort(check->stream);
        timer_stop(&check->timer);
        pool_free(check->pool);
    }
    free(checks->results);
    free(checks->items);
}
