/* Getting a connection to an upstream: reuse, the queue for a slot, round robin and failover. */
#pragma once

#include "upstream/upstream_conn.h"

/* Zeroed, with `on_ready` set, it is not waiting. */
struct conn_request {
    /* Comes once, never from inside pool_acquire(). Without a connection, `failure` says why, or is
     * null if `max_connections` left no room in time. */
    void (*on_ready)(struct conn_request *request, struct upstream_conn *conn, const char *failure);
    bool needs_good_reputation; /* of an address, to take a used connection to it */

    struct pool *pool; /* null unless waiting */
    int64_t waited_ms; /* in earlier calls of pool_acquire(), which share one `connect_timeout` */
    int64_t deadline_ms;
    struct timer timer;
    struct slot_waiter *waiter; /* while queued */
    bool is_http2;              /* it takes no slot, since its streams do */
    size_t first_backend;
    struct candidate *candidates; /* while connecting: the backends to try, in order */
    size_t candidate_count, started, failed;
    bool was_delayed; /* too little of its time was left to judge a backend by */
};

/* Returns an idle connection at once, or null if `on_ready` is to follow. `verify` is as for
 * upstream_conn_take(). */
struct upstream_conn *pool_acquire(struct pool *pool, struct conn_request *request, bool verify);

/* Opens a connection for HTTP/2, to `first` or else to another backend. `on_ready` follows. */
void pool_dial_h2(struct backend *first, struct conn_request *request);

/* The first index, from `index` on and wrapping round, of a backend that does not fail its health
 * check. If all fail, none is skipped. */
size_t pool_skip_unhealthy(const struct pool *pool, size_t index);

/* Of those, the index of the next in turn that has not failed to connect lately; if all have,
 * simply the next. */
size_t pool_choose_backend(struct pool *pool);

/* Whether a backend could be connected to: `failure` is null if so. */
void pool_note_health(struct backend *backend, const char *failure);

/* Does nothing to a request that is not waiting. */
void pool_cancel(struct conn_request *request);

/* Whether the next request like this one would have no use for the connection. */
bool pool_can_spare(const struct upstream_conn *conn, const struct conn_request *request);

/* Takes a connection back after a whole response. */
void pool_recycle(struct upstream_conn *conn);
