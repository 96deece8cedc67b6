/* The data that pool.c and upstream_conn.c share. */
#pragma once

#include "base/loop.h"
#include "upstream/health.h"
#include "upstream/reputation.h"
#include "upstream/settings.h"
#include "upstream/slots.h"

/* One of an upstream's URLs, as this worker knows it. */
struct backend {
    struct pool *pool;
    const struct endpoint *endpoint;
    struct reputation *reputation;
    const struct health *health; /* null without a `health_path` */
    bool is_named;
    struct list idle_conns; /* the freshest first */
    struct h2_pool *h2;     /* null until it is first used */
    void (*free_h2)(struct h2_pool *h2);
    SSL_SESSION *session;
    int64_t avoid_until_ms; /* 0 while it is well */
};

struct pool {
    struct loop *loop;
    const struct upstream_settings *settings;
    struct slots *slots; /* null without a limit */
    size_t turn, backend_count;
    struct backend backends[];
};

static inline void pool_release_slot(struct pool *pool)
{
    if (pool->slots)
        slots_release(pool->slots);
}
