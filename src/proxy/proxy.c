#include "proxy/proxy.h"

#include "proxy/exchange.h"

enum {
    LAST_SHADOWS_MS = 100 /* enough for a healthy store to take the last requests' records */
};

struct proxy {
    struct front *front;
    struct exchanges exchanges;
    struct task claims_drained, *drained;
    struct timer last_shadows;
};

static void on_request(void *owner, struct stream *client, const struct request *request)
{
    struct proxy *proxy = owner;
    exchange_begin(&proxy->exchanges, client, request);
}

static void on_refused(void *owner, int status, const char *code)
{
    const struct proxy *proxy = owner;
    report_refused_head(proxy->exchanges.generation, status, code);
}

static void drain_previous_claims(struct task *task)
{
    struct proxy *proxy = CONTAINER_OF(task, struct proxy, claims_drained);
    claims_drain(proxy->exchanges.previous_claims, proxy->drained);
}

static void drain_claims(struct timer *timer)
{
    struct proxy *proxy = CONTAINER_OF(timer, struct proxy, last_shadows);
    claims_drain(proxy->exchanges.claims, &proxy->claims_drained);
}

static void on_exchanges_drained(struct exchanges *exchanges)
{
    struct proxy *proxy = CONTAINER_OF(exchanges, struct proxy, exchanges);
    exchanges->on_none_left = nullptr;
    if (exchanges->shadows.lingering)
        timer_set(&proxy->last_shadows, LAST_SHADOWS_MS);
    else
        drain_claims(&proxy->last_shadows);
}

/* A drain waits for the connections, then the exchanges that outlived theirs, then the claims. */
static void on_front_drained(void *owner)
{
    struct proxy *proxy = owner;
    proxy->exchanges.on_none_left = on_exchanges_drained;
    if (list_empty(&proxy->exchanges.all))
        on_exchanges_drained(&proxy->exchanges);
}

void proxy_prepare(const struct config *config)
{
    for (size_t i = 0; i < config->route_count; i++)
        route_counters_for(config->routes[i].name);
    for (size_t i = 0; i < config->upstream_count; i++)
        pool_prepare(&config->upstreams[i]);
}

struct proxy *proxy_new(struct loop *loop, struct front_group *group, struct stores stores,
                        struct config *config)
{
    static const struct front_events events = {on_request, on_refused, on_front_drained};
    struct proxy *proxy = memory_zeroed(sizeof *proxy);
    proxy->exchanges.loop = loop;
    proxy->front = front_new(loop, group, &config->front, &events, proxy);
    proxy->claims_drained.run = drain_previous_claims;
    proxy->exchanges.claims = claims_new(loop, stores.current);
    proxy->exchanges.previous_claims =
        stores.previous ? claims_new(loop, stores.previous) : proxy->exchanges.claims;
    proxy->exchanges.generation = generation_new(loop, config);
    list_init(&proxy->exchanges.all);
    list_init(&proxy->exchanges.shadows.all);
    timer_init(&proxy->last_shadows, loop, drain_claims);
    abandoned_list_init(&proxy->exchanges.abandoned, loop, group);
    return proxy;
}

void proxy_listen(struct proxy *proxy, int fd, bool tls)
{
    front_listen(proxy->front, fd, tls);
}

void proxy_reconfigure(struct proxy *proxy, struct config *config)
{
    struct generation *previous = proxy->exchanges.generation;
    proxy->exchanges.generation = generation_new(proxy->exchanges.loop, config);
    front_configure(proxy->front, &config->front);
    generation_release(previous);
}

void proxy_drain(struct proxy *proxy, struct task *drained)
{
    proxy->drained = drained;
    front_drain(proxy->front);
}

size_t proxy_free(struct proxy *proxy)
{
    proxy->exchanges.on_none_left = nullptr;
    front_free(proxy->front);
    LIST_EACH(link, &proxy->exchanges.all)
        exchange_end(CONTAINER_OF(link, struct exchange, link));
    shadows_stop(&proxy->exchanges.shadows);
    timer_stop(&proxy->last_shadows);
    size_t unsettled = 0;
    if (proxy->exchanges.previous_claims != proxy->exchanges.claims)
        unsettled += claims_free(proxy->exchanges.previous_claims);
    unsettled += claims_free(proxy->exchanges.claims);
    task_cancel(&proxy->claims_drained);
    generation_release(proxy->exchanges.generation);
    free(proxy);
    return unsettled;
}
