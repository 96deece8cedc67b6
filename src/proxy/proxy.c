#include "proxy/proxy.h"

#include "proxy/exchange.h"

static void on_request(void *proxy, struct client *client, const struct request *request)
{
    exchange_begin(proxy, client, request);
}

static void on_refused(void *owner, int status, const char *code)
{
    const struct proxy *proxy = owner;
    report_refused_head(proxy->generation, status, code);
}

static void on_front_drained(void *owner)
{
    struct proxy *proxy = owner;
    proxy->front_drained = true;
    proxy_check_drained(proxy);
}

void proxy_check_drained(struct proxy *proxy)
{
    if (!proxy->drained || !proxy->front_drained || !list_empty(&proxy->exchanges))
        return;
    claims_drain(proxy->claims, proxy->drained);
    proxy->drained = NULL;
}

void proxy_prepare(const struct config *config)
{
    for (size_t i = 0; i < config->route_count; i++)
        tally_for(config->routes[i].name);
    for (size_t i = 0; i < config->upstream_count; i++)
        pool_prepare(&config->upstreams[i]);
}

struct proxy *proxy_new(struct loop *loop, struct front_group *group, struct store *store,
                        struct config *config)
{
    static const struct front_events events = {on_request, on_refused, on_front_drained};
    struct proxy *proxy = memory_zeroed(sizeof *proxy);
    proxy->loop = loop;
    proxy->front = front_new(loop, group, &config->front, &events, proxy);
    proxy->claims = claims_new(loop, store);
    proxy->generation = generation_new(loop, config);
    list_init(&proxy->exchanges);
    return proxy;
}

void proxy_listen(struct proxy *proxy, int fd, bool tls)
{
    front_listen(proxy->front, fd, tls);
}

void proxy_reconfigure(struct proxy *proxy, struct config *config)
{
    struct generation *previous = proxy->generation;
    proxy->generation = generation_new(proxy->loop, config);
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
    proxy->drained = NULL;
    front_free(proxy->front);
    LIST_EACH(link, &proxy->exchanges)
        exchange_end(CONTAINER_OF(link, struct exchange, link));
    size_t unsettled = claims_free(proxy->claims);
    generation_release(proxy->generation);
    free(proxy);
    return unsettled;
}
