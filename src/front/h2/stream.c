#include "front/h2/stream.h"

#include "base/clock.h"
#include "base/freelist.h"
#include "base/invariant.h"
#include "base/text.h"
#include "front/checks.h"
#include "http/date.h"
#include "http/grpc.h"

enum {
    OWN_LINES = 3, /* :status, Content-Length and Date */
    /* For a client to stop an upload that has been answered. If our reset comes right behind the
     * response, curl 7 drops the response. */
    UPLOAD_GRACE_MS = 200
};

static struct h2_client_stream *stream_of(const struct stream *base)
{
    return h2_client_stream_of(h2_stream_of(base));
}

static struct slice number_in(struct arena *arena, int64_t number)
{
    return text_number((uint64_t)number, arena_alloc(arena, TEXT_NUMBER_SIZE));
}

static struct h2_fields format_head(const struct response *response, struct arena *arena)
{
    struct h2_fields fields = h2_fields_with_room(response->headers.count + OWN_LINES, arena);
    h2_fields_add(&fields, SLICE(":status"), number_in(arena, response->status));
    h2_fields_add_forwarded(&fields, &response->headers);
    if (response->status < 200)
        return fields;
    if (response->length != LENGTH_UNKNOWN && response->status != 204)
        h2_fields_add(&fields, SLICE("content-length"), number_in(arena, response->length));
    if (date_is_missing(&response->headers))
        h2_fields_add(&fields, SLICE("date"), slice_of(date_now()));
    return fields;
}

static void submit_head(struct h2_client_stream *stream, const struct response *response,
                        bool ends_stream)
{
    uint64_t memory[256];
    struct arena arena;
    arena_init(&arena, memory, sizeof memory);
    struct h2_fields fields = format_head(response, &arena);
    if (response->status >= 200)
        h2_stream_respond(&stream->h2, &fields, !ends_stream);
    else
        h2_stream_send_interim(&stream->h2, &fields);
    arena_free(&arena);
}

static void submit_waiting_head(struct h2_client_stream *stream, bool ends_stream)
{
    if (!list_linked(&stream->head_task.link))
        return;
    task_cancel(&stream->head_task);
    submit_head(stream, &stream->waiting_head, ends_stream);
}

static void on_turn_ended(struct task *task)
{
    struct h2_client_stream *stream = CONTAINER_OF(task, struct h2_client_stream, head_task);
    submit_head(stream, &stream->waiting_head, false);
}

static void send_head(struct stream *base, const struct response *response)
{
    struct h2_client_stream *stream = stream_of(base);
    if (response->status < 200) {
        submit_head(stream, response, false);
        return;
    }
    INVARIANT(!stream->has_response, "a request got a second response");
    stream->has_response = true;
    stream->response_has_body = !stream->is_head && status_allows_body(response->status);
    if (stream->response_has_body && response->length > 0) {
        submit_head(stream, response, false);
        return;
    }
    stream->waiting_head = response_copy(response, &stream->h2.arena);
    loop_defer(stream->h2.loop, &stream->head_task);
}

static void accept_request(struct stream *base)
{
    struct h2_client_stream *stream = stream_of(base);
    if (stream->awaits_continue)
        send_head(base, &(struct response){.status = 100});
    stream->awaits_continue = false;
}

static void write_body(struct stream *base, struct slice piece)
{
    struct h2_client_stream *stream = stream_of(base);
    if (!piece.size || !stream->response_has_body)
        return;
    submit_waiting_head(stream, false);
    h2_stream_write(base, piece);
}

static void end_response(struct stream *base, const struct headers *trailers)
{
    struct h2_client_stream *stream = stream_of(base);
    INVARIANT(stream->has_response, "a response ended that was not in progress");
    bool has_trailers = stream->response_has_body && trailers && trailers->count;
    submit_waiting_head(stream, !has_trailers);
    h2_stream_end(&stream->h2, has_trailers ? trailers : nullptr);
    h2_stream_release(&stream->h2);
}

static void abort_response(struct stream *base)
{
    struct h2_client_stream *stream = stream_of(base);
    task_cancel(&stream->head_task);
    h2_stream_reset(&stream->h2, NGHTTP2_INTERNAL_ERROR);
    h2_stream_release(&stream->h2);
}

struct h2_client_stream *h2_client_stream_new(struct h2_session *session,
                                              const struct h2_head *head)
{
    /* No request offers an upgrade. */
    static const struct stream_ops ops = {.write = write_body,
                                          .end = end_response,
                                          .abort = abort_response,
                                          .pause = h2_stream_pause,
                                          .resume = h2_stream_resume,
                                          .is_congested = h2_stream_is_congested,
                                          .accept = accept_request,
                                          .send_head = send_head};
    struct h2_client_stream *stream = freelist_alloc(sizeof *stream);
    *stream = (struct h2_client_stream){.h2.base.ops = &ops,
                                        .is_head = slice_equal(head->method, SLICE("HEAD")),
                                        .is_grpc = grpc_is_call(&head->headers),
                                        .head_task.run = on_turn_ended};
    h2_stream_adopt(&stream->h2, session, head->stream_id);
    return stream;
}

void h2_client_stream_free(struct h2_stream *h2)
{
    struct h2_client_stream *stream = h2_client_stream_of(h2);
    task_cancel(&stream->head_task);
    freelist_free(stream);
}

void h2_client_stream_refuse(struct h2_client_stream *stream, enum stream_error error,
                             const struct problem *problem)
{
    bool can_respond = !stream->has_response;
    h2_stream_fail(&stream->h2, &(struct stream_failure){error, problem->detail,
                                                         can_respond ? problem : nullptr});
    if (!can_respond) {
        abort_response(&stream->h2.base);
        return;
    }
    struct response response;
    struct buffer body = {};
    if (stream->is_grpc)
        grpc_render_problem(problem, nullptr, &response, &stream->h2.arena);
    else
        problem_render(problem, nullptr, &response, &body, &stream->h2.arena);
    stream_respond(&stream->h2.base, &response, buffer_slice(&body));
    buffer_free(&body);
}

static bool is_awaiting_body(const struct h2_stream *h2)
{
    return h2->base.events && !h2->input_ended && !h2->is_paused && !h2->base.may_idle;
}

/* Output that waits for the socket instead is the connection's concern. */
static bool is_awaiting_window(const struct h2_stream *h2)
{
    nghttp2_session *nghttp2 = h2->session->nghttp2;
    return (h2->unsent.size || h2->output_ended) && !h2->is_cancelled &&
           (nghttp2_session_get_stream_remote_window_size(nghttp2, h2->id) <= 0 ||
            nghttp2_session_get_remote_window_size(nghttp2) <= 0);
}

static bool is_answered_upload(const struct h2_stream *h2)
{
    return nghttp2_session_get_stream_local_close(h2->session->nghttp2, h2->id) == 1;
}

/* Notes the time in *since_ms when first asked. */
static bool has_lasted(int64_t *since_ms, int64_t duration_ms)
{
    if (!*since_ms)
        *since_ms = clock_ms();
    return clock_ms() - *since_ms >= duration_ms;
}

void h2_client_stream_check(struct h2_client_stream *stream, int64_t idle_timeout_ms)
{
    struct h2_stream *h2 = &stream->h2;
    if (is_answered_upload(h2)) {
        if (has_lasted(&stream->answered_ms, UPLOAD_GRACE_MS))
            h2_stream_reset(h2, NGHTTP2_NO_ERROR);
    } else if (!is_awaiting_body(h2) && !is_awaiting_window(h2)) {
        stream->waiting_since_ms = 0;
    } else if (!has_lasted(&stream->waiting_since_ms, idle_timeout_ms)) {
        return;
    } else if (is_awaiting_body(h2)) {
        stream->waiting_since_ms = 0;
        h2_client_stream_refuse(stream, STREAM_STALLED, &problem_slow_body);
    } else {
        h2_stream_fail(h2, &(struct stream_failure){
                               .error = STREAM_STALLED,
                               .detail = "the client took none of the response for idle_timeout"});
        abort_response(&h2->base);
    }
}
