/* One request to an upstream over HTTP/1, and its response. */
#include "upstream/h1.h"

#include "base/clock.h"
#include "base/freelist.h"
#include "base/invariant.h"
#include "base/metrics.h"
#include "http/chunk.h"
#include "http/framing.h"
#include "http/head.h"
#include "upstream/h1_head.h"
#include "upstream/pool.h"
#include "upstream/reservation.h"

enum {
    MAX_CONNS_TRIED = 3,
    MAX_HEAD_SIZE = 256 * 1024,
    WRITE_SIZE = 1024 * 1024
};

struct h1_stream {
    struct stream stream;
    struct pool *pool;
    struct timer timer;
    int64_t timeout_ms;
    struct task free_task;

    /* The connection. */
    struct conn_request conn_request;
    struct upstream_conn *conn;
    struct reservation *reservation;
    bool was_reserved; /* even if it has lost the reservation since */
    bool is_last;      /* on its connection */
    unsigned conns_tried;
    uint64_t sends_before;
    int64_t started_us;

    /* The request. */
    struct buffer head;
    struct slice body, upgrade;
    size_t body_written;
    bool streams_body, is_chunked, is_head, may_resend, request_ended;
    struct buffer early_body; /* streamed before there was a connection */
    struct headers trailers;  /* of that, or of a whole body */
    struct arena arena;       /* for the former */

    /* The response. */
    bool is_paused, heard_anything, has_head;
    size_t head_checked;
    struct framing framing;
};

static void acquire_conn(struct h1_stream *h1);

static struct h1_stream *h1_of(const struct stream *stream)
{
    INVARIANT(stream->events, "an upstream's stream was used after its owner let go");
    return CONTAINER_OF(stream, struct h1_stream, stream);
}

/* Ending. */

static void on_free(struct task *task)
{
    struct h1_stream *h1 = CONTAINER_OF(task, struct h1_stream, free_task);
    buffer_free(&h1->head);
    buffer_free(&h1->early_body);
    arena_free(&h1->arena);
    framing_free(&h1->framing);
    freelist_free(h1);
}

/* Returns the events, for a last one. The memory goes later, since a callback may be on the stack,
 * and that tells by `conn` that the stream is over. */
static const struct stream_events *release(struct h1_stream *h1)
{
    const struct stream_events *events = h1->stream.events;
    h1->stream.events = nullptr;
    if (h1->reservation)
        reservation_leave(h1->reservation);
    pool_cancel(&h1->conn_request);
    if (h1->conn)
        upstream_conn_close(h1->conn);
    h1->conn = nullptr;
    timer_stop(&h1->timer);
    loop_defer(h1->pool->loop, &h1->free_task);
    return events;
}

static void fail(struct h1_stream *h1, enum stream_error error, const char *detail)
{
    release(h1)->on_failure(h1->stream.owner,
                            &(struct stream_failure){.error = error, .detail = detail});
}

static bool must_close(const struct h1_stream *h1)
{
    return h1->is_last || (h1->was_reserved && !h1->reservation);
}

static void finish(struct h1_stream *h1, bool is_reusable)
{
    struct upstream_conn *conn = h1->conn;
    if (is_reusable && !must_close(h1) && h1->request_ended && !conn_backlog(conn->socket)) {
        h1->conn = nullptr;
        if (h1->reservation)
            upstream_conn_reserve(conn, &h1->reservation->conn);
        else
            pool_recycle(conn);
    }
    release(h1)->on_end(h1->stream.owner, framing_trailers(&h1->framing));
}

static bool has_sent(const struct h1_stream *h1)
{
    return h1->conn->socket->sends != h1->sends_before;
}

/* Tries another connection if that can run nothing twice, and fails otherwise. */
static void retry_or_fail(struct h1_stream *h1, const char *detail)
{
    bool sent = has_sent(h1);
    bool stale = h1->conn->was_reused && !h1->heard_anything;
    if (stale)
        upstream_conn_note_closed(h1->conn);
    if ((sent && !(stale && h1->may_resend)) || h1->streams_body ||
        h1->conns_tried == MAX_CONNS_TRIED) {
        fail(h1, sent ? STREAM_CLOSED : STREAM_UNREACHABLE, detail);
        return;
    }
    upstream_conn_close(h1->conn);
    h1->conn = nullptr;
    timer_clear(&h1->timer);
    acquire_conn(h1);
}

/* The timeout. */

static void note_progress(struct h1_stream *h1)
{
    if (!h1->is_paused)
        timer_set(&h1->timer, h1->timeout_ms);
}

static void on_timer(struct timer *timer)
{
    struct h1_stream *h1 = CONTAINER_OF(timer, struct h1_stream, timer);
    /* While the client is the slow one, the front's clock applies. */
    if (!h1->request_ended && h1->streams_body && !conn_backlog(h1->conn->socket))
        note_progress(h1);
    else
        h1->stream.events->on_silence(h1->stream.owner);
}

/* Receiving. */

static void on_body_piece(struct framing *framing, struct slice piece)
{
    struct h1_stream *h1 = CONTAINER_OF(framing, struct h1_stream, framing);
    if (h1->conn)
        h1->stream.events->on_data(h1->stream.owner, piece);
}

static bool accepts_offer(const struct response *response, struct slice offer)
{
    for (struct slice protocol; slice_next_item(&offer, &protocol);)
        if (headers_have_token(&response->headers, HEADER_UPGRADE, protocol))
            return true;
    return false;
}

static bool may_have_body(const struct h1_stream *h1, const struct response *response)
{
    return !h1->is_head && status_allows_body(response->status);
}

/* Returns what is wrong with the head, or null. */
static const char *begin_response(struct h1_stream *h1, struct slice head,
                                  struct response *response, struct arena *arena)
{
    bool is_http_1_0;
    const char *flaw = h1_parse_response(head, response, &is_http_1_0, arena);
    if (flaw)
        return flaw;
    if (response->status == 101 && !accepts_offer(response, h1->upgrade))
        return "the upstream switched to a protocol that was not offered";
    if (response->status == 101 && !h1->request_ended)
        return "the upstream switched protocols before the request's end";

    struct framing *framing = &h1->framing;
    framing->on_body = on_body_piece;
    framing_begin(framing,
                  may_have_body(h1, response) ? MESSAGE_RESPONSE : MESSAGE_RESPONSE_WITHOUT_BODY,
                  is_http_1_0, &response->headers);
    response->length = framing->length;
    /* Some frameworks do send the body that they announce, in front of the next response. */
    if (response->status == 204 && (framing->length > 0 || framing->chunked))
        framing->keep_alive = false;
    return framing->failure;
}

static void deliver_head(struct h1_stream *h1, struct response *response)
{
    if (response->status == 101) {
        struct conn *socket = upstream_conn_detach(h1->conn);
        h1->conn = nullptr;
        release(h1)->on_upgrade(h1->stream.owner, response, socket);
    } else if (response->status >= 200) {
        h1->has_head = true;
        latency_observe(LATENCY_UPSTREAM, clock_us() - h1->started_us);
        h1->stream.events->on_head(h1->stream.owner, response, !h1->framing.complete);
    } else if (response->status != 100) { /* the client had the proxy's own */
        h1->stream.events->on_interim(h1->stream.owner, response);
    }
}

/* Returns the head's size, or 0 if there is none yet or the stream failed. */
static size_t read_head(struct h1_stream *h1, struct slice input)
{
    enum head_status status = head_scan(slice_first(input, MAX_HEAD_SIZE), &h1->head_checked);
    if (status == HEAD_INCOMPLETE && input.size < MAX_HEAD_SIZE)
        return 0;

    uint64_t memory[384];
    struct arena arena;
    arena_init(&arena, memory, sizeof memory);
    struct response response = {};
    struct slice head = slice_first(input, h1->head_checked);
    h1->head_checked = 0;

    const char *flaw = status == HEAD_COMPLETE     ? begin_response(h1, head, &response, &arena)
                       : status == HEAD_INCOMPLETE ? "the answer's head exceeds 256 KiB"
                                                   : "the answer has a folded or broken line";
    if (flaw)
        fail(h1, STREAM_MALFORMED, flaw);
    else
        deliver_head(h1, &response);
    arena_free(&arena);
    return flaw ? 0 : head.size;
}

static size_t on_input(void *owner, struct slice input)
{
    struct h1_stream *h1 = owner;
    size_t used = 0;
    /* Bytes that precede the request cannot be its response. */
    if (!has_sent(h1)) {
        retry_or_fail(h1, "the upstream spoke before it was asked");
        return input.size;
    }
    h1->heard_anything = true;
    note_progress(h1);

    while (!h1->has_head) {
        size_t size = read_head(h1, slice_after(input, used));
        used += size;
        if (!size || !h1->conn)
            return used;
    }
    used += framing_feed(&h1->framing, slice_after(input, used));
    if (h1->conn && h1->framing.failure)
        fail(h1, STREAM_MALFORMED, h1->framing.failure);
    else if (h1->conn && h1->framing.complete)
        finish(h1, h1->framing.keep_alive && used == input.size);
    return used;
}

static void on_closed(void *owner)
{
    struct h1_stream *h1 = owner;
    const char *failure = h1->conn->socket->failure;
    if (!failure && h1->has_head && framing_ends_at_close(&h1->framing))
        finish(h1, false);
    else
        retry_or_fail(h1, failure ? failure : "the upstream closed the connection");
}

static void pause_reading(struct h1_stream *h1)
{
    if (!h1->conn->paused_since_ms)
        h1->conn->paused_since_ms = clock_ms();
    conn_pause(h1->conn->socket);
    timer_clear(&h1->timer);
}

/* Sending. */

static void write_piece(struct h1_stream *h1, struct slice piece)
{
    if (h1->is_chunked)
        chunk_write(h1->conn->socket, piece);
    else
        conn_write(h1->conn->socket, piece);
}

static void write_end(struct h1_stream *h1, const struct headers *trailers)
{
    note_progress(h1);
    if (h1->is_chunked)
        chunk_write_last(h1->conn->socket, trailers);
}

/* A piece at a time, so that the connection never holds a second copy of a large body. */
static void write_whole_body(struct h1_stream *h1)
{
    struct conn *socket = h1->conn->socket;
    struct slice rest = slice_after(h1->body, h1->body_written);
    for (int i = 0; i < WRITE_SIZE / CONN_HIGH_WATER && rest.size && !socket->blocked; i++) {
        struct slice piece = slice_first(rest, CONN_HIGH_WATER);
        write_piece(h1, piece);
        h1->body_written += piece.size;
        rest = slice_after(rest, piece.size);
    }
    h1->request_ended = !rest.size;
    if (h1->request_ended)
        write_end(h1, &h1->trailers);
}

static void on_drained(void *owner)
{
    struct h1_stream *h1 = owner;
    note_progress(h1);
    if (h1->request_ended)
        return;
    if (!h1->streams_body)
        write_whole_body(h1);
    else if (h1->stream.events->on_drained)
        h1->stream.events->on_drained(h1->stream.owner);
}

static void send_request(struct h1_stream *h1, struct upstream_conn *conn)
{
    static const struct conn_events events = {
        .on_data = on_input, .on_end = on_closed, .on_drained = on_drained};
    h1->conn = conn;
    h1->conns_tried++;
    h1->sends_before = conn->socket->sends;
    h1->started_us = clock_us();
    h1->body_written = h1->head_checked = 0;
    conn_attach(conn->socket, &events, h1);
    note_progress(h1);
    if (h1->is_paused)
        pause_reading(h1);

    /* The side that closes first keeps a port for a minute, and the upstream has more to spare. */
    h1->is_last |= !h1->reservation && pool_can_spare(conn, &h1->conn_request);
    bool says_close = must_close(h1) && !h1->upgrade.size;
    conn_write(conn->socket, buffer_slice(&h1->head));
    conn_write(conn->socket, says_close ? SLICE("Connection: close\r\n\r\n") : SLICE("\r\n"));
    if (!h1->streams_body) {
        write_whole_body(h1);
        return;
    }
    write_piece(h1, buffer_slice(&h1->early_body));
    buffer_free(&h1->early_body);
    if (h1->request_ended)
        write_end(h1, &h1->trailers);
}

static void on_conn_ready(struct conn_request *request, struct upstream_conn *conn,
                          const char *failure)
{
    struct h1_stream *h1 = CONTAINER_OF(request, struct h1_stream, conn_request);
    if (conn)
        send_request(h1, conn);
    else if (failure)
        fail(h1, STREAM_UNREACHABLE, failure);
    else
        fail(h1, STREAM_NO_CONNECTION, "no connection came free");
}

static void acquire_conn(struct h1_stream *h1)
{
    struct upstream_conn *conn = h1->reservation ? h1->reservation->conn : nullptr;
    if (conn)
        conn = upstream_conn_take(conn, true);
    if (!conn)
        conn = pool_acquire(h1->pool, &h1->conn_request, !h1->may_resend || h1->conns_tried);
    if (conn)
        send_request(h1, conn);
}

/* The stream's operations. */

static void h1_write(struct stream *stream, struct slice piece)
{
    struct h1_stream *h1 = h1_of(stream);
    INVARIANT(h1->streams_body && !h1->request_ended, "a write past the end of a request's body");
    if (h1->conn)
        write_piece(h1, piece);
    else
        buffer_add(&h1->early_body, piece);
}

static void h1_end(struct stream *stream, const struct headers *trailers)
{
    struct h1_stream *h1 = h1_of(stream);
    if (!h1->streams_body) /* it ends by itself */
        return;
    h1->request_ended = true;
    if (h1->conn)
        write_end(h1, trailers);
    else if (trailers && trailers->count)
        h1->trailers = headers_copy(trailers, &h1->arena);
}

static void h1_abort(struct stream *stream)
{
    release(h1_of(stream));
}

static void h1_pause(struct stream *stream)
{
    struct h1_stream *h1 = h1_of(stream);
    h1->is_paused = true;
    if (h1->conn)
        pause_reading(h1);
}

static void h1_resume(struct stream *stream)
{
    struct h1_stream *h1 = h1_of(stream);
    if (!h1->is_paused)
        return;
    h1->is_paused = false;
    if (h1->conn) {
        conn_resume(h1->conn->socket);
        note_progress(h1);
    }
}

static bool h1_is_congested(const struct stream *stream)
{
    const struct h1_stream *h1 = h1_of(stream);
    return h1->conn ? conn_is_congested(h1->conn->socket)
                    : h1->early_body.size > CONN_BLOCKED_HIGH_WATER;
}

static bool forbids_reuse(const struct upstream_request *request,
                          const struct upstream_settings *settings)
{
    /* A server that expects no body, or stops parsing at an upgrade that it then declines, may take
     * the body for a request, whose response the connection's next user would get. */
    bool sends_body = request->streams_body ? request->length != 0
                                            : request->body.size || request->trailers.count;
    if (request->upgrade.size || (sends_body && method_is_safe(request->method)))
        return true;
    return !request->reservation && (request->logs_in || !settings->idle_timeout_ms);
}

struct stream *h1_open(struct pool *pool, const struct upstream_request *request,
                       const struct stream_events *events, void *owner)
{
    static const struct stream_ops ops = {.write = h1_write,
                                          .end = h1_end,
                                          .abort = h1_abort,
                                          .pause = h1_pause,
                                          .resume = h1_resume,
                                          .is_congested = h1_is_congested};
    struct h1_stream *h1 = freelist_alloc(sizeof *h1);
    *h1 = (struct h1_stream){
        .stream = {.ops = &ops, .events = events, .owner = owner},
        .pool = pool,
        .timeout_ms = request->timeout_ms,
        .free_task.run = on_free,
        .conn_request = {.on_ready = on_conn_ready, .needs_good_reputation = request->is_guarded},
        .was_reserved = request->reservation != nullptr,
        .is_last = forbids_reuse(request, pool->settings),
        .body = request->body,
        .trailers = request->trailers,
        .upgrade = request->upgrade,
        .streams_body = request->streams_body,
        .is_chunked = request_is_chunked(request),
        .is_head = slice_equal(request->method, SLICE("HEAD")),
        .may_resend = request->may_resend,
    };
    h1_format_request(&h1->head, request);
    if (request->reservation)
        reservation_join(request->reservation, &h1->reservation);
    timer_init(&h1->timer, pool->loop, on_timer);
    acquire_conn(h1);
    return &h1->stream;
}
