/* One side of one request, in no protocol. A client's stream brings the request's body and takes
 * the response. An upstream's takes the request's body and brings the response.
 *
 * Events come from the loop, never from inside a call on the same stream, and may make any call on
 * it. What they are given is borrowed for the call. The owner lets go of a stream, and must not use
 * it again, with stream_abort(), `on_failure`, an upgrade, or the response's end: stream_end() on a
 * client's stream, `on_end` on an upstream's. */
#pragma once

#include "http/message.h"
#include "http/problem.h"

struct conn;
struct stream;

enum stream_error {
    /* Not one byte of the request was sent. */
    STREAM_UNREACHABLE,
    STREAM_NO_CONNECTION, /* `max_connections` left no room in time */
    /* Broken: if we cannot prove that a request was not sent, we treat it as sent. */
    STREAM_CLOSED,
    STREAM_MALFORMED,
    STREAM_STALLED,
    STREAM_SHUTDOWN,
    STREAM_ERROR_COUNT
};

struct stream_failure {
    enum stream_error error;
    const char *detail;            /* for the log */
    const struct problem *refusal; /* what the front has told the client, or null */
};

bool stream_error_proves_unsent(enum stream_error error);
const char *stream_error_name(enum stream_error error);

struct stream_events {
    void (*on_data)(void *owner, struct slice piece);
    /* Comes for a message without a body too. `trailers` may be empty. */
    void (*on_end)(void *owner, const struct headers *trailers);
    /* Optional. What was written has left. */
    void (*on_drained)(void *owner);
    void (*on_failure)(void *owner, const struct stream_failure *failure);

    /* The rest come only from an upstream. The callee may add and remove header lines. */
    void (*on_interim)(void *owner, struct response *response);
    /* `has_body` is false if the head is all of it, as with a length of 0. */
    void (*on_head)(void *owner, struct response *response, bool has_body);
    /* It has been silent for the request's timeout. The stream goes on unless aborted. */
    void (*on_silence)(void *owner);
    /* If the request offered one. The callee owns `conn`. */
    void (*on_upgrade)(void *owner, struct response *response, struct conn *conn);
};

/* What a protocol implements. The functions below say what each does. */
struct stream_ops {
    void (*write)(struct stream *stream, struct slice piece);
    void (*end)(struct stream *stream, const struct headers *trailers);
    void (*abort)(struct stream *stream);
    void (*pause)(struct stream *stream);
    void (*resume)(struct stream *stream);
    bool (*is_congested)(const struct stream *stream);

    /* Only a client's stream has the rest. */
    void (*accept)(struct stream *stream);
    void (*send_head)(struct stream *stream, const struct response *response);
    void (*upgrade)(struct stream *stream, const struct response *response, struct conn *peer);
};

/* What an owner keeps from one request of a client's connection to the next. Embed it. */
struct connection_context {
    void (*on_close)(struct connection_context *context);
};

/* A protocol embeds it. */
struct stream {
    const struct stream_ops *ops;
    const struct stream_events *events; /* null while nobody holds it */
    void *owner;
    /* Of a client's connection, and *context is null at first. Null itself for HTTP/2, where
     * one connection may carry many people's requests. */
    struct connection_context **context;
    bool may_idle; /* set by the owner of a client's stream: a body that pauses is not stalled */
};

/* Takes on a client's request, and asks for its body if the client waits to be asked. */
static inline void stream_accept(struct stream *stream, const struct stream_events *events,
                                 void *owner)
{
    stream->events = events;
    stream->owner = owner;
    stream->ops->accept(stream);
}

/* To a client: an interim head, which it may not get, or the final one. Hop-by-hop lines are left
 * out, and a missing Date is added. */
static inline void stream_send_head(struct stream *stream, const struct response *response)
{
    stream->ops->send_head(stream, response);
}

static inline void stream_write(struct stream *stream, struct slice piece)
{
    stream->ops->write(stream, piece);
}

/* `trailers` may be null. They are dropped where the framing has no place for them. */
static inline void stream_end(struct stream *stream, const struct headers *trailers)
{
    stream->ops->end(stream, trailers);
}

/* To a client: head, body and trailers at once. The length is the body's. */
void stream_respond(struct stream *stream, const struct response *response, struct slice body);

/* Ends it in a way that shows the message to be incomplete. No event follows. */
static inline void stream_abort(struct stream *stream)
{
    stream->ops->abort(stream);
}

/* Holds back `on_data`, from the next read on. An upstream's timeout rests meanwhile. */
static inline void stream_pause(struct stream *stream)
{
    stream->ops->pause(stream);
}

/* Does nothing to a stream that is not paused. */
static inline void stream_resume(struct stream *stream)
{
    stream->ops->resume(stream);
}

/* Whether to stop writing until `on_drained`. */
static inline bool stream_is_congested(const struct stream *stream)
{
    return stream->ops->is_congested(stream);
}

/* To a client: sends the 101, then relays bytes between the client and `peer`, which it takes over,
 * until both have finished. */
static inline void stream_upgrade(struct stream *stream, const struct response *response,
                                  struct conn *peer)
{
    stream->ops->upgrade(stream, response, peer);
}
