#include "front/h2/client.h"

#include "base/clock.h"
#include "base/log.h"
#include "front/admission.h"
#include "front/h2/allowance.h"
#include "front/h2/request.h"
#include "front/h2/stream.h"
#include "net/tls.h"

#include <sys/param.h>

enum {
    MAX_STREAMS = 256,
    CHECK_MS = 250,
    NOTICE_MS = 1000 /* for a client that does not answer the PING behind the first GOAWAY */
};

enum h2_client_state {
    H2_CLIENT_NEW, /* its SETTINGS have not come */
    H2_CLIENT_OPEN,
    H2_CLIENT_NOTIFIED, /* of the end, but requests that are on their way are still taken */
    H2_CLIENT_ENDING,   /* the last request has been named */
    H2_CLIENT_FLUSHING  /* every stream is over, but not all output has left */
};

struct h2_client {
    struct h2_session session;
    struct front *front;
    const struct peer *peer;
    void (*on_given_back)(void *owner);
    void *owner;
    enum h2_client_state state;
    struct allowance allowance;
    struct stream_failure closing; /* why, for its streams */

    struct timer timer;
    int64_t idle_since_ms, head_since_ms, notified_ms;
    int64_t blocked_since_ms; /* 0 while no output waits */
    uint64_t last_progress;
};

static struct h2_client *client_of(const struct h2_session *session)
{
    return CONTAINER_OF(session, struct h2_client, session);
}

static void name_last_request(struct h2_client *client, uint32_t code)
{
    nghttp2_session *nghttp2 = client->session.nghttp2;
    if (client->state >= H2_CLIENT_ENDING)
        return;
    client->state = H2_CLIENT_ENDING;
    h2_check(nghttp2_submit_goaway(nghttp2, NGHTTP2_FLAG_NONE,
                                   nghttp2_session_get_last_proc_stream_id(nghttp2), code, nullptr,
                                   0));
    h2_session_flush(&client->session);
}

static void schedule_check(struct h2_client *client)
{
    const struct front_settings *settings = &client->front->settings;
    int64_t shortest = MIN(settings->idle_timeout_ms, settings->header_timeout_ms);
    timer_set(&client->timer, MIN(shortest / 4 + 1, CHECK_MS));
}

/* A quiet connection sleeps until its idle_timeout. Anything that ends the quiet calls this. */
static void keep_checking(struct h2_client *client)
{
    if (client->timer.deadline_ms > clock_ms() + CHECK_MS)
        schedule_check(client);
}

void h2_client_drain(struct h2_client *client)
{
    if (client->state >= H2_CLIENT_NOTIFIED)
        return;
    client->state = H2_CLIENT_NOTIFIED;
    client->notified_ms = clock_ms();
    h2_check(nghttp2_submit_shutdown_notice(client->session.nghttp2));
    h2_session_flush(&client->session);
    keep_checking(client);
}

void h2_client_close(struct h2_client *client, enum stream_error error, const char *detail)
{
    client->closing = (struct stream_failure){.error = error, .detail = detail};
    timer_stop(&client->timer);
    h2_session_close(&client->session);
}

static void finish(struct h2_client *client, enum stream_error error, const char *detail)
{
    log_debug("the HTTP/2 connection from %s has ended: %s", client->peer->address, detail);
    h2_client_close(client, error, detail);
    client->on_given_back(client->owner);
}

static void report_refusal(const struct h2_client *client, const struct problem *problem)
{
    const struct front *front = client->front;
    log_debug("refused a request from %s: %s", client->peer->address, problem->detail);
    if (front->events->on_refused)
        front->events->on_refused(front->owner, problem->status, problem->code);
}

static void dispatch(struct h2_client *client, struct h2_client_stream *stream,
                     struct h2_head *head)
{
    struct request request = {.peer = *client->peer};
    bool expects_continue = false;
    struct refusal refusal = h2_request_read(head, &request, &expects_continue);
    if (refusal.status) {
        char detail[REFUSAL_DETAIL_SIZE];
        struct problem problem = refusal_problem(refusal, detail);
        report_refusal(client, &problem);
        h2_client_stream_refuse(stream, STREAM_MALFORMED, &problem);
    } else if (request_connection_login(&request)) {
        h2_stream_reset(&stream->h2, NGHTTP2_HTTP_1_1_REQUIRED);
    } else {
        stream->awaits_continue = expects_continue && request.length;
        client->front->events->on_request(client->front->owner, &stream->h2.base, &request);
    }
}

/* The connection's own place under max_connections serves for one stream. */
static void on_head(struct h2_session *session, struct h2_stream *, struct h2_head *head)
{
    struct h2_client *client = client_of(session);
    if (client->state >= H2_CLIENT_ENDING ||
        (session->stream_count && !admission_add_stream(client->front)))
        h2_check(nghttp2_submit_rst_stream(session->nghttp2, NGHTTP2_FLAG_NONE, head->stream_id,
                                           NGHTTP2_REFUSED_STREAM));
    else
        dispatch(client, h2_client_stream_new(session, head), head);
}

/* A load balancer resets a stream for each client that leaves it, so too many cost no request:
 * only a new connection, which is what each one costs in HTTP/1. */
static void count_reset(struct h2_client *client)
{
    enum allowance_verdict verdict = allowance_take_reset(&client->allowance);
    if (verdict == ALLOWANCE_SPENT)
        h2_client_drain(client);
    else if (verdict == ALLOWANCE_OVERDRAWN)
        name_last_request(client, NGHTTP2_ENHANCE_YOUR_CALM);
}

static void on_frame_begin(struct h2_session *session, const nghttp2_frame_hd *frame)
{
    struct h2_client *client = client_of(session);
    if (!allowance_take_frame(&client->allowance, frame)) {
        h2_session_fail(session, NGHTTP2_ENHANCE_YOUR_CALM, "too many frames served no request");
    } else if (frame->type == NGHTTP2_RST_STREAM) {
        count_reset(client);
    } else if (frame->type == NGHTTP2_HEADERS) {
        client->head_since_ms = clock_ms();
        keep_checking(client);
    }
}

static void on_frame(struct h2_session *session, const nghttp2_frame *frame)
{
    struct h2_client *client = client_of(session);
    if (client->state == H2_CLIENT_NEW)
        client->state = H2_CLIENT_OPEN;
    if (client->state == H2_CLIENT_NOTIFIED && frame->hd.type == NGHTTP2_PING &&
        frame->hd.flags & NGHTTP2_FLAG_ACK)
        name_last_request(client, NGHTTP2_NO_ERROR);
}

static void on_frame_sent(struct h2_session *session, const nghttp2_frame *frame)
{
    struct h2_client *client = client_of(session);
    allowance_earn(&client->allowance, &frame->hd);
    /* Its answer shows that the client has seen the notice. Submitted earlier, it would overtake.
     */
    if (frame->hd.type == NGHTTP2_GOAWAY && client->state == H2_CLIENT_NOTIFIED)
        h2_check(nghttp2_submit_ping(session->nghttp2, NGHTTP2_FLAG_NONE, nullptr));
}

/* A client updates its windows as it reads. A closed socket would answer that with a reset, and
 * drop what the kernel has yet to send. */
static bool must_flush(const struct h2_session *session)
{
    const struct conn *conn = session->conn;
    return !session->failure && !session->stream_count && !conn->failure && !conn->peer_finished &&
           conn_has_unsent(conn);
}

static void on_finished(struct h2_session *session, const char *detail)
{
    struct h2_client *client = client_of(session);
    if (must_flush(session)) {
        client->state = H2_CLIENT_FLUSHING;
        keep_checking(client);
    } else {
        finish(client, session->failure ? STREAM_MALFORMED : STREAM_CLOSED, detail);
    }
}

static void free_session(struct h2_session *session)
{
    free(client_of(session));
}

static void on_progress(struct h2_stream *stream)
{
    h2_client_stream_of(stream)->waiting_since_ms = 0;
}

static void on_input_end(struct h2_stream *stream, const struct headers *trailers)
{
    stream->base.events->on_end(stream->base.owner, trailers);
}

static void on_stream_closed(struct h2_session *session, struct h2_stream *stream, uint32_t)
{
    static const struct stream_failure cancelled = {.error = STREAM_CLOSED,
                                                    .detail = "the client reset the stream"},
                                       malformed = {.error = STREAM_MALFORMED,
                                                    .detail =
                                                        "the stream broke the rules of HTTP/2"};
    struct h2_client *client = client_of(session);
    if (session->stream_count)
        admission_remove_stream(client->front);
    else
        client->idle_since_ms = clock_ms();

    if (session->is_closed) {
        h2_stream_fail(stream, &client->closing);
    } else if (stream->is_reset_by_peer) {
        h2_stream_fail(stream, &cancelled);
    } else if (stream->base.events) {
        count_reset(client); /* making us reset it is as cheap */
        h2_stream_fail(stream, &malformed);
    }
}

static bool has_stalled(struct h2_client *client)
{
    const struct conn *conn = client->session.conn;
    if (!conn_backlog(conn) && client->state != H2_CLIENT_FLUSHING) {
        client->blocked_since_ms = 0;
        return false;
    }
    uint64_t progress = conn_progress(conn);
    if (progress != client->last_progress || !client->blocked_since_ms)
        client->blocked_since_ms = clock_ms();
    client->last_progress = progress;
    return clock_ms() - client->blocked_since_ms >= client->front->settings.idle_timeout_ms;
}

static void check_streams(struct h2_client *client)
{
    LIST_EACH(link, &client->session.streams) {
        struct h2_stream *stream = CONTAINER_OF(link, struct h2_stream, link);
        if (stream->base.may_idle)
            conn_keep_alive(client->session.conn);
        h2_client_stream_check(h2_client_stream_of(stream),
                               client->front->settings.idle_timeout_ms);
    }
}

static void check_idle(struct h2_client *client)
{
    const struct front_settings *settings = &client->front->settings;
    int64_t timeout_ms =
        client->state == H2_CLIENT_NEW ? settings->header_timeout_ms : settings->idle_timeout_ms;
    int64_t left_ms = client->idle_since_ms + timeout_ms - clock_ms();
    if (left_ms <= 0)
        name_last_request(client, NGHTTP2_NO_ERROR);
    else if (client->state == H2_CLIENT_OPEN && !client->session.head.stream_id)
        timer_set(&client->timer, left_ms);
}

static void on_timer(struct timer *timer)
{
    struct h2_client *client = CONTAINER_OF(timer, struct h2_client, timer);
    struct h2_session *session = &client->session;
    schedule_check(client);
    if (has_stalled(client)) {
        conn_reset(session->conn);
        finish(client, STREAM_STALLED, "the client made no progress for idle_timeout");
    } else if (client->state == H2_CLIENT_FLUSHING) {
        h2_session_flush(session); /* `on_finished` comes again */
    } else if (session->head.stream_id &&
               clock_ms() - client->head_since_ms >= client->front->settings.header_timeout_ms) {
        /* No other frame may come until a head is whole, so it stalls every stream. */
        report_refusal(client, &problem_slow_head);
        h2_session_fail(session, NGHTTP2_ENHANCE_YOUR_CALM, "a head came too slowly");
    } else if (client->state == H2_CLIENT_NOTIFIED &&
               clock_ms() - client->notified_ms >= NOTICE_MS) {
        name_last_request(client, NGHTTP2_NO_ERROR);
    } else if (session->stream_count) {
        check_streams(client);
    } else {
        check_idle(client);
    }
}

bool h2_client_is_wanted(const struct front *front, const struct conn *conn, struct slice input)
{
    if (conn->ssl)
        return tls_chose_http2(conn->ssl);
    return front->settings.http2 && slice_starts_with(input, SLICE("PRI * HTTP/2.0\r\n"));
}

struct h2_client *h2_client_new(struct front *front, struct conn *conn, const struct peer *peer,
                                void (*on_given_back)(void *owner), void *owner)
{
    static const struct h2_role role = {.is_server = true,
                                        .on_head = on_head,
                                        .on_frame_begin = on_frame_begin,
                                        .on_frame = on_frame,
                                        .on_frame_sent = on_frame_sent,
                                        .on_finished = on_finished,
                                        .free_session = free_session,
                                        .on_progress = on_progress,
                                        .on_input_end = on_input_end,
                                        .on_stream_closed = on_stream_closed,
                                        .free_stream = h2_client_stream_free};
    struct h2_client *client = memory_zeroed(sizeof *client);
    client->front = front;
    client->peer = peer;
    client->on_given_back = on_given_back;
    client->owner = owner;
    client->idle_since_ms = clock_ms();
    timer_init(&client->timer, front->loop, on_timer);
    schedule_check(client);
    h2_session_start(&client->session, &role, conn, (size_t)front->settings.max_header_size,
                     MAX_STREAMS);
    return client;
}
