/* The HTTP client: it takes a request as a message, and gives a stream. */
#pragma once

#include "base/loop.h"
#include "http/stream.h"
#include "upstream/settings.h"

/* One worker's connections to one upstream. */
struct pool;

/* On the main thread, before any pool for these settings. */
void pool_prepare(const struct upstream_settings *settings);

/* Borrows the settings. */
struct pool *pool_new(struct loop *loop, const struct upstream_settings *settings);

/* After all its streams have been let go of. */
void pool_free(struct pool *pool);

/* A connection that serves one series of requests, and nobody else. */
struct reservation;

struct reservation *reservation_new(void);

/* Takes it along to the pool that a reload made, or closes what that would not have opened. The
 * earlier pool must last until this call. */
void reservation_move(struct reservation *reservation, struct pool *pool);

/* Closes the connection, once any request on it has ended. */
void reservation_free(struct reservation *reservation);

/* Borrowed for the call, but for `body`, `trailers` and `upgrade`, which must outlast the stream.
 */
struct upstream_request {
    struct slice method;
    struct slice target;    /* a path with its query, or "*" */
    struct slice authority; /* `host_header` overrules it; if empty, the upstream's own stands in */
    struct headers headers; /* sent as they are; without Host and the hop-by-hop lines */
    struct slice upgrade;   /* the protocols to offer */

    bool has_body;           /* announce one, even if it is empty */
    bool streams_body;       /* it comes through stream_write() and stream_end()... */
    int64_t length;          /* ...and has this length, or LENGTH_UNKNOWN */
    struct slice body;       /* otherwise, all of it... */
    struct headers trailers; /* ...and these, which may be none */

    bool is_grpc;          /* `protocol = auto` sends it over HTTP/2 */
    bool accepts_trailers; /* say `TE: trailers` */

    bool may_resend; /* harmless to send again if a reused connection turns out closed */
    bool is_guarded; /* a close that crossed it would block its key */
    bool logs_in;    /* its connection must serve nobody else: it closes, unless it is reserved */
    struct reservation *reservation;
    int64_t timeout_ms;
};

struct stream *upstream_open(struct pool *pool, const struct upstream_request *request,
                             const struct stream_events *events, void *owner);
