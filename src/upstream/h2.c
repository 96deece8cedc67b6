/* One request to an upstream over HTTP/2, and its response. */
#include "upstream/h2.h"

#include "base/clock.h"
#include "base/freelist.h"
#include "base/invariant.h"
#include "base/metrics.h"
#include "base/text.h"
#include "base/timer.h"
#include "upstream/h2_pool.h"

enum {
    MAX_TRIES = 5,
    MAX_KEPT_BODY = 16 * 1024,
    /* Some servers meet a larger head by closing the connection, with everybody's streams on it. */
    MAX_SHARED_HEAD = 8 * 1024,
    SCHEME_LINE = 1,
    OWN_LINES = 6
};

struct h2_request {
    struct h2_stream stream;
    struct pool *pool;
    struct timer timer; /* for `connect_timeout` while it has no stream, and then for `timeout` */
    int64_t timeout_ms;

    /* Getting a stream. */
    struct slot_waiter *slot_waiter;
    bool holds_slot;
    struct h2_waiter waiter;
    int64_t opened_ms, waiting_since_ms, waited_ms;
    unsigned tries;

    /* The request, kept so that it can go again. */
    struct h2_fields head;
    struct slice body;
    struct headers trailers;
    struct buffer streamed; /* all of it so far, unless `has_lost_body` */
    bool streams_body, sends_body, request_ended, has_lost_body, is_head, may_resend;

    /* This try. */
    uint64_t sends_before; /* of the socket, when the head was put into its output */
    int64_t started_us;
    bool heard_anything;
};

static void acquire_stream(struct h2_request *h2);

static struct h2_request *request_of(const struct h2_stream *stream)
{
    return CONTAINER_OF(stream, struct h2_request, stream);
}

static struct h2_request *h2_of(const struct stream *stream)
{
    INVARIANT(stream->events, "an upstream's stream was used after its owner let go");
    return request_of(h2_stream_of(stream));
}

/* Ending. */

static void free_stream(struct h2_stream *stream)
{
    struct h2_request *h2 = request_of(stream);
    buffer_free(&h2->streamed);
    freelist_free(h2);
}

static bool is_open_on_the_wire(const struct h2_stream *stream)
{
    return stream->session && !(stream->input_ended && nghttp2_session_get_stream_local_close(
                                                           stream->session->nghttp2, stream->id));
}

/* Returns the events, for a last one. That may free the pool. */
static const struct stream_events *release(struct h2_request *h2, uint32_t reset_code)
{
    const struct stream_events *events = h2->stream.base.events;
    timer_stop(&h2->timer);
    h2_pool_cancel(&h2->waiter);
    if (h2->slot_waiter)
        slots_cancel(h2->slot_waiter);
    if (h2->holds_slot)
        pool_release_slot(h2->pool);
    if (is_open_on_the_wire(&h2->stream))
        h2_stream_reset(&h2->stream, reset_code);
    h2_stream_release(&h2->stream);
    return events;
}

static void fail(struct h2_request *h2, enum stream_error error, const char *detail)
{
    release(h2, NGHTTP2_PROTOCOL_ERROR)
        ->on_failure(h2->stream.base.owner,
                     &(struct stream_failure){.error = error, .detail = detail});
}

static void on_input_end(struct h2_stream *stream, const struct headers *trailers)
{
    release(request_of(stream), NGHTTP2_CANCEL)->on_end(stream->base.owner, trailers);
}

static bool is_unsent(const struct h2_request *h2, const struct h2_session *session, uint32_t code)
{
    if (h2->heard_anything)
        return false;
    /* A head in the socket's output may yet leave, unless the socket has failed. */
    return code == NGHTTP2_REFUSED_STREAM || !h2->stream.head_has_left ||
           (session->conn->failure && session->conn->sends == h2->sends_before);
}

/* A server that takes only so many requests on each connection is making progress, however often a
 * burst's last requests must move on. */
static bool was_crowded_out(const struct h2_request *h2)
{
    return h2->stream.id > 1 && !h2->stream.is_reset_by_peer &&
           clock_ms() - h2->opened_ms < h2->pool->settings->connect_timeout_ms;
}

static void fail_as_broken(struct h2_request *h2, const struct h2_session *session, uint32_t code)
{
    struct error detail;
    if (h2->stream.is_reset_by_us) {
        fail(h2, STREAM_MALFORMED, "the answer breaks the rules of HTTP/2, or is too large");
    } else if (session->failure) {
        fail(h2, STREAM_CLOSED, session->failure);
    } else {
        error_set(&detail, "the upstream reset the stream: %s", nghttp2_http2_strerror(code));
        fail(h2, STREAM_CLOSED, detail.text);
    }
}

/* Tries another connection if that can run nothing twice, and fails otherwise. */
static void retry_or_fail(struct h2_request *h2, struct h2_session *session, uint32_t code)
{
    bool unsent = is_unsent(h2, session, code);
    bool stale = session->is_closed && h2->stream.id > 1 && !h2->heard_anything;
    if (unsent)
        h2_conn_retire(session);
    if (!unsent || !was_crowded_out(h2))
        h2->tries++;
    if ((unsent || (stale && h2->may_resend)) && !h2->has_lost_body && h2->tries < MAX_TRIES)
        acquire_stream(h2);
    else if (unsent)
        fail(h2, STREAM_UNREACHABLE,
             session->failure ? session->failure : "the upstream refused the stream");
    else
        fail_as_broken(h2, session, code);
}

static void on_stream_closed(struct h2_session *session, struct h2_stream *stream, uint32_t code)
{
    h2_conn_on_stream_closed(session, stream);
    if (stream->base.events && !stream->input_ended)
        retry_or_fail(request_of(stream), session, code);
}

/* The timeouts. */

static void note_progress(struct h2_stream *stream)
{
    struct h2_request *h2 = request_of(stream);
    if (!stream->base.events || !stream->session)
        return;
    if (stream->is_paused)
        timer_clear(&h2->timer);
    else
        timer_set(&h2->timer, h2->timeout_ms);
}

static void on_no_room(struct h2_waiter *waiter, const struct stream_failure *failure)
{
    fail(CONTAINER_OF(waiter, struct h2_request, waiter), failure->error, failure->detail);
}

static void on_timer(struct timer *timer)
{
    struct h2_request *h2 = CONTAINER_OF(timer, struct h2_request, timer);
    struct h2_stream *stream = &h2->stream;
    if (stream->input_ended) /* only the owner has yet to take it */
        return;
    if (!stream->session) {
        struct stream_failure failure = h2_pool_obstacle(&h2->waiter);
        on_no_room(&h2->waiter, &failure);
    } else if (!h2->request_ended && !stream->unsent.size) {
        note_progress(stream); /* while the client is the slow one, the front's clock applies */
    } else {
        h2_conn_doubt(stream->session);
        stream->base.events->on_silence(stream->base.owner);
    }
}

/* Receiving. */

static void forget_body(struct h2_request *h2)
{
    h2->has_lost_body = true;
    buffer_free(&h2->streamed);
}

/* Even a malformed start of a response shows that the request was taken. */
static void on_frame_begin(struct h2_session *session, const nghttp2_frame_hd *frame)
{
    struct h2_stream *stream =
        frame->type == NGHTTP2_HEADERS ? h2_session_find(session, frame->stream_id) : nullptr;
    if (!stream)
        return;
    request_of(stream)->heard_anything = true;
    forget_body(request_of(stream));
    note_progress(stream);
}

static void on_head(struct h2_session *, struct h2_stream *stream, struct h2_head *head)
{
    struct h2_request *h2 = request_of(stream);
    const struct stream_events *events = stream->base.events;
    if (!events)
        return;
    int64_t status;
    if (head->is_too_large) {
        fail(h2, STREAM_MALFORMED, "the answer's head exceeds 256 KiB");
        return;
    }
    if (!slice_to_number(head->status, &status) || status < 100) {
        fail(h2, STREAM_MALFORMED, "the answer's status is not valid");
        return;
    }

    struct response response = {
        .status = (int)status, .headers = head->headers, .length = h2_head_length(head)};
    bool has_body = !head->ends_stream && !h2->is_head && status_allows_body(response.status);
    /* HTTP/1.1 has a place for trailers only after chunks. */
    if (has_body && headers_find(&head->headers, HEADER_TRAILER))
        response.length = LENGTH_UNKNOWN;
    has_body &= response.length != 0;
    if (status >= 200) {
        latency_observe(LATENCY_UPSTREAM, clock_us() - h2->started_us);
        events->on_head(stream->base.owner, &response, has_body);
    } else if (status != 100) { /* the client had the proxy's own */
        events->on_interim(stream->base.owner, &response);
    }
}

/* Sending. */

static void on_frame_sent(struct h2_session *session, const nghttp2_frame *frame)
{
    if (frame->hd.type != NGHTTP2_HEADERS || frame->headers.cat != NGHTTP2_HCAT_REQUEST)
        return;
    struct h2_stream *stream = h2_session_find(session, frame->hd.stream_id);
    if (stream)
        request_of(stream)->sends_before = session->conn->sends;
}

static void send_request(struct h2_waiter *waiter, struct h2_session *session)
{
    struct h2_request *h2 = CONTAINER_OF(waiter, struct h2_request, waiter);
    struct h2_stream *stream = &h2->stream;
    h2->head.lines[SCHEME_LINE].valuelen = strlen(session->conn->ssl ? "https" : "http");
    bool is_open = h2_stream_request(stream, session, &h2->head, h2->sends_body);
    INVARIANT(is_open, "an HTTP/2 connection with room took no stream");
    h2->started_us = clock_us();
    h2->waited_ms += clock_ms() - h2->waiting_since_ms;
    h2->sends_before = UINT64_MAX;
    note_progress(stream);

    if (h2->streams_body)
        h2_stream_write(&stream->base, buffer_slice(&h2->streamed));
    else
        h2_stream_lend(stream, h2->body);
    if (h2->streamed.size > MAX_KEPT_BODY)
        forget_body(h2);
    if (h2->request_ended)
        h2_stream_end(stream, &h2->trailers);
}

static void on_slot_granted(void *owner)
{
    struct h2_request *h2 = owner;
    h2->slot_waiter = nullptr;
    h2->holds_slot = true;
    h2_pool_acquire(h2->pool, &h2->waiter);
}

static void acquire_stream(struct h2_request *h2)
{
    struct pool *pool = h2->pool;
    h2->waiting_since_ms = clock_ms();
    if (pool->slots && !h2->holds_slot)
        h2->slot_waiter = slots_take(pool->slots, pool->loop, nullptr, on_slot_granted, h2);
    if (!h2->slot_waiter)
        on_slot_granted(h2);
    if (!h2->stream.session)
        timer_set(&h2->timer, pool->settings->connect_timeout_ms - h2->waited_ms);
}

/* The stream's operations. */

static void h2_write(struct stream *stream, struct slice piece)
{
    struct h2_request *h2 = h2_of(stream);
    INVARIANT(!h2->request_ended, "a write past the end of a request's body");
    if (h2->stream.session && h2->streamed.size + piece.size > MAX_KEPT_BODY)
        forget_body(h2);
    if (!h2->has_lost_body)
        buffer_add(&h2->streamed, piece);
    h2_stream_write(stream, piece);
}

static void h2_end(struct stream *stream, const struct headers *trailers)
{
    struct h2_request *h2 = h2_of(stream);
    if (h2->request_ended) /* a whole body ends by itself */
        return;
    h2->request_ended = true;
    if (trailers && trailers->count)
        h2->trailers = headers_copy(trailers, &h2->stream.arena);
    h2_stream_end(&h2->stream, trailers);
    note_progress(&h2->stream);
}

static void h2_abort(struct stream *stream)
{
    release(h2_of(stream), NGHTTP2_CANCEL);
}

static void h2_pause(struct stream *stream)
{
    h2_stream_pause(stream);
    note_progress(&h2_of(stream)->stream);
}

static void h2_resume(struct stream *stream)
{
    struct h2_request *h2 = h2_of(stream);
    if (!h2->stream.is_paused)
        return;
    h2_stream_resume(stream);
    note_progress(&h2->stream);
}

static bool h2_is_congested(const struct stream *stream)
{
    const struct h2_request *h2 = h2_of(stream);
    return h2->stream.session ? h2_stream_is_congested(stream) : h2->streamed.size > MAX_KEPT_BODY;
}

static struct h2_fields copy_head(const struct upstream_request *request, struct arena *arena)
{
    struct headers headers = headers_copy(&request->headers, arena);
    struct h2_fields head = h2_fields_with_room(headers.count + OWN_LINES, arena);
    h2_fields_add(&head, SLICE(":method"), arena_copy(arena, request->method));
    h2_fields_add(&head, SLICE(":scheme"), SLICE("https")); /* cut short without TLS */
    h2_fields_add(&head, SLICE(":authority"), arena_copy(arena, request->authority));
    h2_fields_add(&head, SLICE(":path"), arena_copy(arena, request->target));
    if (request->accepts_trailers)
        h2_fields_add(&head, SLICE("te"), SLICE("trailers"));
    for (size_t i = 0; i < headers.count; i++)
        h2_fields_add_line(&head, &headers.lines[i]);

    int64_t length = request->streams_body ? request->length : (int64_t)request->body.size;
    if (length > 0 || (length == 0 && request->has_body))
        h2_fields_add(&head, SLICE("content-length"),
                      text_number((uint64_t)length, arena_alloc(arena, TEXT_NUMBER_SIZE)));
    return head;
}

static size_t head_size(const struct h2_fields *head)
{
    size_t size = 0;
    for (size_t i = 0; i < head->count; i++)
        size += head->lines[i].namelen + head->lines[i].valuelen + strlen(": \r\n");
    return size;
}

struct stream *h2_open(struct pool *pool, const struct upstream_request *request,
                       const struct stream_events *events, void *owner)
{
    static const struct stream_ops ops = {.write = h2_write,
                                          .end = h2_end,
                                          .abort = h2_abort,
                                          .pause = h2_pause,
                                          .resume = h2_resume,
                                          .is_congested = h2_is_congested};
    static const struct h2_role role = {.on_head = on_head,
                                        .on_frame_begin = on_frame_begin,
                                        .on_frame = h2_conn_on_frame,
                                        .on_frame_sent = on_frame_sent,
                                        .on_finished = h2_conn_on_finished,
                                        .free_session = h2_conn_free,
                                        .on_progress = note_progress,
                                        .on_input_end = on_input_end,
                                        .on_stream_closed = on_stream_closed,
                                        .free_stream = free_stream};
    struct h2_request *h2 = freelist_alloc(sizeof *h2);
    *h2 = (struct h2_request){
        .stream.base = {.ops = &ops, .events = events, .owner = owner},
        .pool = pool,
        .timeout_ms = request->timeout_ms,
        .waiter = {.role = &role,
                   .on_room = send_request,
                   .on_failure = on_no_room,
                   .is_guarded = request->is_guarded,
                   .streams_body = request->streams_body},
        .opened_ms = clock_ms(),
        .body = request->body,
        .trailers = request->trailers,
        .streams_body = request->streams_body,
        .sends_body = request->streams_body || request->body.size || request->trailers.count,
        .request_ended = !request->streams_body,
        .is_head = slice_equal(request->method, SLICE("HEAD")),
        .may_resend = request->may_resend,
    };
    h2_stream_init(&h2->stream, &role, pool->loop);
    h2->head = copy_head(request, &h2->stream.arena);
    /* nginx meets a request's trailers as others do a large head. */
    h2->waiter.goes_alone = head_size(&h2->head) > MAX_SHARED_HEAD || request->trailers.count;
    timer_init(&h2->timer, pool->loop, on_timer);
    acquire_stream(h2);
    return &h2->stream.base;
}
