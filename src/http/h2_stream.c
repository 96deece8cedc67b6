#include "http/h2_stream.h"

enum {
    HELD_PIECE_SIZE = 64 * 1024,
    UNCOUNTED_SIZE = CONN_BLOCKED_HIGH_WATER + LOOP_SCRATCH_SIZE,
    /* A long body gets this in place of the protocol's 64 KiB, which is slow over any distance. */
    WIDE_WINDOW = 512 * 1024,
    WINDOWS_SHARE = 4 /* none is widened once this part of `max_buffered` is in use */
};

/* What back-pressure leaves is part of any stream's amount, as it is of a connection's. If it
 * counted, a few slow readers would use up the room of small requests. */
static size_t counted(const struct buffer *buffer)
{
    return buffer->size > UNCOUNTED_SIZE ? buffer->size : 0;
}

/* A wide window counts in full, because the peer may fill it at any time. */
static void count_memory(struct h2_stream *stream)
{
    bool may_fill = stream->has_wide_window && !stream->input_ended && stream->base.events;
    budget_set(&stream->hold,
               counted(&stream->output) + (may_fill ? WIDE_WINDOW : counted(&stream->held)));
}

static void schedule(struct h2_stream *stream)
{
    loop_defer(stream->loop, &stream->task);
}

static void note_progress(struct h2_stream *stream)
{
    if (stream->role->on_progress)
        stream->role->on_progress(stream);
}

static void open_window(struct h2_stream *stream, size_t size)
{
    if (!stream->session || stream->input_ended)
        return;
    nghttp2_session *nghttp2 = stream->session->nghttp2;
    h2_check(nghttp2_session_consume_stream(nghttp2, stream->id, size));
    h2_session_flush(stream->session);
    stream->bytes_taken += size;
    if (stream->has_wide_window || stream->bytes_taken < NGHTTP2_INITIAL_WINDOW_SIZE ||
        stream->is_paused || budget_used() + WIDE_WINDOW > budget_limit() / WINDOWS_SHARE)
        return;
    stream->has_wide_window = true;
    count_memory(stream);
    h2_check(
        nghttp2_session_set_local_window_size(nghttp2, NGHTTP2_FLAG_NONE, stream->id, WIDE_WINDOW));
}

static void deliver(struct h2_stream *stream, struct slice piece)
{
    if (stream->base.events)
        stream->base.events->on_data(stream->base.owner, piece);
    open_window(stream, piece.size);
}

void h2_stream_receive(struct h2_stream *stream, struct slice piece)
{
    note_progress(stream);
    if (stream->base.events && (stream->is_paused || stream->held.size)) {
        buffer_add(&stream->held, piece);
        count_memory(stream);
    } else {
        deliver(stream, piece);
    }
}

void h2_stream_receive_end(struct h2_stream *stream, const struct headers *trailers)
{
    stream->input_ended = true;
    count_memory(stream);
    if (stream->held.size) {
        stream->input_trailers = headers_copy(trailers, &stream->arena);
        stream->end_unreported = true;
    } else if (stream->base.events) {
        stream->role->on_input_end(stream, trailers);
    }
}

/* In pieces no larger than one read of a connection brings, which is what owners allow for. */
static void deliver_held(struct h2_stream *stream)
{
    size_t taken = 0;
    while (taken < stream->held.size && !stream->is_paused && stream->base.events) {
        struct slice piece =
            slice_first(slice_after(buffer_slice(&stream->held), taken), HELD_PIECE_SIZE);
        taken += piece.size;
        deliver(stream, piece);
    }
    buffer_drop(&stream->held, taken);
    if (!stream->held.size || !stream->base.events)
        buffer_free(&stream->held);
    count_memory(stream);
    if (stream->end_unreported && !stream->held.size && stream->base.events) {
        stream->end_unreported = false;
        stream->role->on_input_end(stream, &stream->input_trailers);
    }
}

static void on_task(struct task *task)
{
    struct h2_stream *stream = CONTAINER_OF(task, struct h2_stream, task);
    if (stream->held.size)
        deliver_held(stream);
    const struct stream_events *events = stream->base.events;
    bool has_drained = stream->drain_unreported && !stream->unsent.size;
    stream->drain_unreported = false;
    if (has_drained && events && events->on_drained)
        events->on_drained(stream->base.owner);

    if (stream->session || stream->base.events)
        return;
    task_cancel(task);
    buffer_free(&stream->held);
    budget_set(&stream->hold, 0);
    arena_free(&stream->arena);
    stream->role->free_stream(stream);
}

void h2_stream_pause(struct stream *base)
{
    h2_stream_of(base)->is_paused = true;
}

void h2_stream_resume(struct stream *base)
{
    struct h2_stream *stream = h2_stream_of(base);
    stream->is_paused = false;
    if (stream->held.size)
        schedule(stream);
}

static void drop_output(struct h2_stream *stream)
{
    buffer_free(&stream->output);
    stream->unsent = (struct slice){};
    count_memory(stream);
}

/* Whether any were left to send. */
static bool submit_trailers(struct h2_stream *stream)
{
    if (!stream->output_trailers.count)
        return false;
    struct h2_fields fields = h2_fields_with_room(stream->output_trailers.count, &stream->arena);
    h2_fields_add_forwarded(&fields, &stream->output_trailers);
    return fields.count && h2_check(nghttp2_submit_trailer(stream->session->nghttp2, stream->id,
                                                           fields.lines, fields.count)) == 0;
}

/* Only says how much there is. h2_stream_take_output() follows at once, and copies it. */
static ssize_t offer_output(nghttp2_session *, int32_t id,
                            uint8_t *, /* NOLINT(readability-non-const-parameter) */
                            size_t room, uint32_t *flags, nghttp2_data_source *, void *session)
{
    struct h2_stream *stream = h2_session_find(session, id);
    if (!stream || stream->is_cancelled)
        return NGHTTP2_ERR_DEFERRED;
    size_t size = slice_first(stream->unsent, room).size;
    if (!size && !stream->output_ended) {
        stream->is_deferred = true;
        return NGHTTP2_ERR_DEFERRED;
    }
    *flags |= NGHTTP2_DATA_FLAG_NO_COPY;
    if (stream->output_ended && size == stream->unsent.size) {
        *flags |= NGHTTP2_DATA_FLAG_EOF;
        if (submit_trailers(stream))
            *flags |= NGHTTP2_DATA_FLAG_NO_END_STREAM;
    }
    return (ssize_t)size;
}

void h2_stream_take_output(struct h2_stream *stream, size_t size, struct buffer *out)
{
    buffer_add(out, slice_first(stream->unsent, size));
    stream->unsent = slice_after(stream->unsent, size);
    if (size && !stream->unsent.size) {
        drop_output(stream);
        stream->drain_unreported = true;
        if (stream->base.events)
            schedule(stream);
    }
    note_progress(stream);
}

static bool takes_output(const struct h2_stream *stream)
{
    return stream->session && !stream->output_ended && !stream->is_cancelled;
}

static void wake_output(struct h2_stream *stream)
{
    if (stream->is_deferred)
        h2_check(nghttp2_session_resume_data(stream->session->nghttp2, stream->id));
    stream->is_deferred = false;
    h2_session_flush(stream->session);
}

void h2_stream_write(struct stream *base, struct slice piece)
{
    struct h2_stream *stream = h2_stream_of(base);
    if (!piece.size || !takes_output(stream))
        return;
    size_t sent = stream->output.size - stream->unsent.size;
    if (sent > stream->unsent.size) {
        buffer_drop(&stream->output, sent);
        sent = 0;
    }
    buffer_add(&stream->output, piece);
    stream->unsent = slice_after(buffer_slice(&stream->output), sent);
    count_memory(stream);
    wake_output(stream);
}

void h2_stream_lend(struct h2_stream *stream, struct slice body)
{
    if (!takes_output(stream))
        return;
    stream->unsent = body;
    wake_output(stream);
}

void h2_stream_end(struct h2_stream *stream, const struct headers *trailers)
{
    if (!takes_output(stream))
        return;
    stream->output_ended = true;
    if (trailers && trailers->count)
        stream->output_trailers = headers_copy(trailers, &stream->arena);
    wake_output(stream);
}

bool h2_stream_is_congested(const struct stream *base)
{
    /* The connection has a backlog of its own, so a stream needs little. */
    return h2_stream_of(base)->unsent.size > CONN_BLOCKED_HIGH_WATER;
}

void h2_stream_init(struct h2_stream *stream, const struct h2_role *role, struct loop *loop)
{
    stream->role = role;
    stream->loop = loop;
    stream->task.run = on_task;
}

static void join(struct h2_stream *stream, struct h2_session *session, int32_t id)
{
    h2_stream_init(stream, session->role, session->conn->loop);
    stream->session = session;
    stream->id = id;
    list_append(&session->streams, &stream->link);
    session->stream_count++;
}

void h2_stream_adopt(struct h2_stream *stream, struct h2_session *session, int32_t id)
{
    join(stream, session, id);
    nghttp2_session_set_stream_user_data(session->nghttp2, id, stream);
}

bool h2_stream_request(struct h2_stream *stream, struct h2_session *session,
                       const struct h2_fields *head, bool has_body)
{
    if (session->is_closed || session->failure)
        return false;
    nghttp2_data_provider body = {{.ptr = stream}, offer_output};
    int32_t id = h2_check(nghttp2_submit_request(session->nghttp2, nullptr, head->lines,
                                                 head->count, has_body ? &body : nullptr, stream));
    if (id < 0)
        return false;
    join(stream, session, id);
    stream->head_has_left = stream->is_reset_by_peer = stream->is_deferred = false;
    stream->output_ended = !has_body;
    h2_session_flush(session);
    return true;
}

void h2_stream_send_interim(struct h2_stream *stream, const struct h2_fields *head)
{
    if (!takes_output(stream) || conn_is_congested(stream->session->conn))
        return;
    h2_check(nghttp2_submit_headers(stream->session->nghttp2, NGHTTP2_FLAG_NONE, stream->id,
                                    nullptr, head->lines, head->count, nullptr));
    h2_session_flush(stream->session);
}

void h2_stream_respond(struct h2_stream *stream, const struct h2_fields *head, bool has_body)
{
    if (!takes_output(stream))
        return;
    nghttp2_data_provider body = {{.ptr = stream}, offer_output};
    h2_check(nghttp2_submit_response(stream->session->nghttp2, stream->id, head->lines, head->count,
                                     has_body ? &body : nullptr));
    stream->output_ended = !has_body;
    h2_session_flush(stream->session);
}

void h2_stream_release(struct h2_stream *stream)
{
    stream->base.events = nullptr;
    count_memory(stream);
    if (!stream->session || stream->held.size)
        schedule(stream);
}

void h2_stream_reset(struct h2_stream *stream, uint32_t code)
{
    if (!stream->session || stream->is_cancelled)
        return;
    stream->is_cancelled = true;
    drop_output(stream);
    h2_check(
        nghttp2_submit_rst_stream(stream->session->nghttp2, NGHTTP2_FLAG_NONE, stream->id, code));
    h2_session_flush(stream->session);
}

void h2_stream_fail(struct h2_stream *stream, const struct stream_failure *failure)
{
    const struct stream_events *events = stream->base.events;
    h2_stream_release(stream);
    if (events)
        events->on_failure(stream->base.owner, failure);
}

void h2_stream_close(struct h2_stream *stream, uint32_t code)
{
    struct h2_session *session = stream->session;
    nghttp2_session_set_stream_user_data(session->nghttp2, stream->id, nullptr);
    list_remove(&stream->link);
    session->stream_count--;
    stream->session = nullptr;
    drop_output(stream);
    schedule(stream);
    stream->role->on_stream_closed(session, stream, code);
}
