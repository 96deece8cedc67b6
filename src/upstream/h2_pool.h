/* One worker's HTTP/2 connections to one backend, and the requests that wait for room on them. */
#pragma once

#include "http/h2_stream.h"
#include "upstream/backend.h"

/* Zeroed, it is not waiting. */
struct h2_waiter {
    const struct h2_role *role; /* for any connection that is opened */
    /* `session` has room, and the callee opens its stream at once. */
    void (*on_room)(struct h2_waiter *waiter, struct h2_session *session);
    /* Never from inside h2_pool_acquire(). */
    void (*on_failure)(struct h2_waiter *waiter, const struct stream_failure *failure);
    bool is_guarded;
    bool goes_alone;   /* no other stream may share its connection */
    bool streams_body; /* trailers may follow unannounced, so it shares only with its like */

    struct h2_pool *pool; /* null unless waiting */
    struct list link;
    size_t backends_tried;
};

/* Finds room at the next backend in turn. `on_room` may come before this returns. */
void h2_pool_acquire(struct pool *pool, struct h2_waiter *waiter);

/* Does nothing to one that is not waiting. */
void h2_pool_cancel(struct h2_waiter *waiter);

/* What to report of one that has waited too long. */
struct stream_failure h2_pool_obstacle(const struct h2_waiter *waiter);

/* It gets no more streams, and closes after its last. */
void h2_conn_retire(struct h2_session *session);

/* It may be dead, and gets no more streams until something comes on it. It is sent no PING, since
 * gRPC servers close connections that send too many. */
void h2_conn_doubt(struct h2_session *session);

/* The role passes these on. */
void h2_conn_on_frame(struct h2_session *session, const nghttp2_frame *frame);
void h2_conn_on_stream_closed(struct h2_session *session, const struct h2_stream *stream);
void h2_conn_on_finished(struct h2_session *session, const char *detail);
void h2_conn_free(struct h2_session *session);
