/* What an HTTP/2 stream does in either role: it queues a body and trailers for nghttp2, and gives
 * its owner `on_data` and `on_drained`. The peer's window opens only as the owner takes data, so
 * what a paused stream must hold is bounded.
 *
 * Every call is safe on a closed stream. The memory lasts until it is closed and has no owner. */
#pragma once

#include "http/h2_session.h"
#include "http/stream.h"

/* The role embeds it, zeroed, fills in `base`, and may read the first group. */
struct h2_stream {
    struct stream base;
    struct h2_session *session; /* null once closed */
    struct list link;
    int32_t id;
    bool head_has_left; /* false proves that not one byte of it was sent */
    bool input_ended;   /* on the wire; the owner may not know yet */
    bool output_ended;  /* by the owner; some may still be queued */
    bool is_paused;
    bool is_reset_by_peer;
    bool is_reset_by_us; /* also by nghttp2, for a malformed message */

    const struct h2_role *role;
    struct loop *loop;
    struct task task;
    struct budget_hold hold;
    struct arena arena; /* the role may use it too */

    struct buffer output;
    struct slice unsent; /* the rest of `output`, or of a lent body */
    struct headers output_trailers;
    bool is_deferred, is_cancelled, drain_unreported;

    struct buffer held; /* came while paused */
    struct headers input_trailers;
    size_t bytes_taken;
    bool has_wide_window, end_unreported;
};

static inline struct h2_stream *h2_stream_of(const struct stream *stream)
{
    return CONTAINER_OF(stream, struct h2_stream, base);
}

/* A server's: takes on the stream that a request has opened. */
void h2_stream_adopt(struct h2_stream *stream, struct h2_session *session, int32_t id);

/* A client's: lets it be released before it has been opened. */
void h2_stream_init(struct h2_stream *stream, const struct h2_role *role, struct loop *loop);

/* A client's: opens a stream with this head, perhaps again after it was closed unanswered. Returns
 * false, and leaves `stream` as it was, if the session can open no more. Without `has_body`, the
 * head ends the output. */
bool h2_stream_request(struct h2_stream *stream, struct h2_session *session,
                       const struct h2_fields *head, bool has_body);

/* A server's: sends a 1xx head, unless the client is slow to read. */
void h2_stream_send_interim(struct h2_stream *stream, const struct h2_fields *head);

/* A server's: sends the final head. Without `has_body`, it ends the output. */
void h2_stream_respond(struct h2_stream *stream, const struct h2_fields *head, bool has_body);

/* These four fit `struct stream_ops` as they are. */
void h2_stream_write(struct stream *base, struct slice piece);
void h2_stream_pause(struct stream *base);
void h2_stream_resume(struct stream *base);
bool h2_stream_is_congested(const struct stream *base);

/* In place of any h2_stream_write(): the whole body, which is read only as it leaves. It must last
 * until `on_drained`, h2_stream_reset() or the stream's close. */
void h2_stream_lend(struct h2_stream *stream, struct slice body);

/* Ends the output after what is queued. `trailers` may be null. */
void h2_stream_end(struct h2_stream *stream, const struct headers *trailers);

/* The owner is done: input is dropped from here on, and queued output still leaves. */
void h2_stream_release(struct h2_stream *stream);

/* Drops queued output and sends RST_STREAM. `on_stream_closed` follows, from the loop. */
void h2_stream_reset(struct h2_stream *stream, uint32_t code);

/* Releases it, and gives any owner `on_failure`. */
void h2_stream_fail(struct h2_stream *stream, const struct stream_failure *failure);

/* For h2_session.c. */
void h2_stream_receive(struct h2_stream *stream, struct slice piece);
void h2_stream_receive_end(struct h2_stream *stream, const struct headers *trailers);
void h2_stream_take_output(struct h2_stream *stream, size_t size, struct buffer *out);
void h2_stream_close(struct h2_stream *stream, uint32_t code);
