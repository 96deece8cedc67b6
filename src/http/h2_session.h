/* An HTTP/2 connection, in either role: nghttp2 between a `struct conn` and its streams.
 *
 * The role submits heads and control frames to `nghttp2` itself, and then calls
 * h2_session_flush(). Bodies, trailers and resets go through h2_stream.h. */
#pragma once

#include "http/h2_fields.h"
#include "net/conn.h"

struct h2_session;
struct h2_stream;

/* What differs between a server and a client. These come from the loop, never from inside a call
 * on a stream, and may make any call on a stream or the session. */
struct h2_role {
    bool is_server;

    /* A request, or an interim or final response; not trailers. `stream` is null for a request,
     * and the callee makes one or resets the id. If the head ends the stream, `on_input_end`
     * follows. */
    void (*on_head)(struct h2_session *session, struct h2_stream *stream, struct h2_head *head);
    /* Optional. The start of any frame that nghttp2 does not merely skip. */
    void (*on_frame_begin)(struct h2_session *session, const nghttp2_frame_hd *frame);
    /* Optional. A valid frame, after the other callbacks for it. */
    void (*on_frame)(struct h2_session *session, const nghttp2_frame *frame);
    /* Optional. A frame is on its way into the connection's output. */
    void (*on_frame_sent)(struct h2_session *session, const nghttp2_frame *frame);
    /* Nothing more can be done: the connection broke or was closed, or after a GOAWAY no stream is
     * left. The connection may have a backlog. It comes again after each flush, until the callee
     * calls h2_session_close(). */
    void (*on_finished)(struct h2_session *session, const char *detail);
    /* After h2_session_close(), once nothing on the stack refers to it. */
    void (*free_session)(struct h2_session *session);

    /* Optional. Some of a body has come, or has left. */
    void (*on_progress)(struct h2_stream *stream);
    /* The owner has had all the data, and the callee gives it `on_end`. Not without an owner. */
    void (*on_input_end)(struct h2_stream *stream, const struct headers *trailers);
    /* Once for each stream: it is over on the wire, and `stream->session` is null from here on.
     * `code` is that of a reset by either end; REFUSED_STREAM also if it was above a GOAWAY's last
     * id; and CANCEL after h2_session_close(). The callee calls h2_stream_fail(), unless the owner
     * can do with what has come: data held for a paused owner, and its end, are still delivered. */
    void (*on_stream_closed)(struct h2_session *session, struct h2_stream *stream, uint32_t code);
    /* It is closed and has no owner. Its session may be gone. */
    void (*free_stream)(struct h2_stream *stream);
};

/* The role embeds it, zeroed, and may read it. */
struct h2_session {
    const struct h2_role *role;
    nghttp2_session *nghttp2;
    struct conn *conn;
    struct list streams; /* those that are not closed */
    size_t stream_count;
    size_t max_head_size;
    bool is_closed;
    const char *failure; /* static text: why we ended it, or how the peer broke the protocol */

    struct h2_head head;   /* the one that is arriving; `stream_id` is 0 between heads */
    size_t head_wire_size; /* of its frames */
    struct budget_hold head_hold;
    struct task task;
};

/* Takes over the events of `conn`, which stays the caller's to close, and sends SETTINGS.
 * `max_streams` is how many the peer may open. */
void h2_session_start(struct h2_session *session, const struct h2_role *role, struct conn *conn,
                      size_t max_head_size, uint32_t max_streams);

/* Writes what was submitted, once the events that are ready have been handled, and as far as the
 * connection is not congested. */
void h2_session_flush(struct h2_session *session);

/* Reads no more, and sends a GOAWAY with `code`. `on_finished` follows, with `failure`. */
void h2_session_fail(struct h2_session *session, uint32_t code, const char *failure);

/* Closes every stream, and leaves the connection alone from here on. The caller must close that or
 * attach other events to it. Only `free_session` and `free_stream` follow the return. */
void h2_session_close(struct h2_session *session);

/* The stream with this id, or null. */
struct h2_stream *h2_session_find(const struct h2_session *session, int32_t id);

/* For what an nghttp2 call returned: aborts if that was out of memory, as any allocation does. */
int h2_check(int status);
