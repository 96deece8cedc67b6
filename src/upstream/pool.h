/* One worker's connections to one upstream: round robin over its endpoints, and reuse. */
#pragma once

#include "base/timer.h"
#include "net/dial.h"
#include "upstream/settings.h"

struct pool;
struct backend;

/* A connection that belongs to a pool. Whoever has it attaches to `conn`. */
struct link {
    struct conn *conn;
    bool was_reused;
    int64_t held_back_since_ms; /* when the reading of this answer was first paused, or 0 */

    struct backend *backend;
    struct list idle;
    struct timer timer;
    int64_t opened_ms, idle_until_ms;
};

/* The wish for a connection. Zeroed, with `on_ready` set, it is not waiting. */
struct pool_request {
    /* Comes once, never from inside pool_acquire(). Without a link, `failure` says why, or is NULL
     * if `max_connections` left no room in time. */
    void (*on_ready)(struct pool_request *request, struct link *link, const char *failure);

    struct pool *pool; /* NULL unless waiting */
    struct ticket *ticket;
    struct timer timer;
    struct dial *dial;
    size_t backend, backends_tried;
};

/* On the main thread, before any pool for these settings. */
void pool_prepare(const struct upstream_settings *settings);

/* Borrows the settings. */
struct pool *pool_new(struct loop *loop, const struct upstream_settings *settings);

/* After every link has come back and no request waits. */
void pool_free(struct pool *pool);

/* Returns an idle link at once, or NULL if `on_ready` is to follow. With `verify` it first asks
 * the kernel whether the upstream has closed the link, which the loop may not have seen yet. */
struct link *pool_acquire(struct pool *pool, struct pool_request *request, bool verify);

/* Does nothing to a request that is not waiting. */
void pool_cancel(struct pool_request *request);

/* Each of these three ends the caller's hold. */
void link_recycle(struct link *link);
void link_close(struct link *link);
struct conn *link_take_conn(struct link *link);
