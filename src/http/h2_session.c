#include "http/h2_session.h"

#include "base/freelist.h"
#include "http/h2_stream.h"

enum {
    /* Each stream's window is the bound. This one is given back at once, so that a stream which
     * stalls holds up no other. */
    CONNECTION_WINDOW = 1 << 30,
    FRAME_HEADER_SIZE = 9,
    UNCOUNTED_HEAD = 64 * 1024,
    /* A head that is too large must still be decoded, for the sake of the other streams. */
    HEAD_EXCESS = 128 * 1024,
    CONTINUATION_COST = 256, /* so that empty ones add up too */
    MAX_QUEUED_FRAMES = 10000
};

int h2_check(int status)
{
    memory_check(status == NGHTTP2_ERR_NOMEM ? nullptr : &status);
    return status;
}

struct h2_stream *h2_session_find(const struct h2_session *session, int32_t id)
{
    return nghttp2_session_get_stream_user_data(session->nghttp2, id);
}

void h2_session_flush(struct h2_session *session)
{
    loop_defer(session->conn->loop, &session->task);
}

void h2_session_fail(struct h2_session *session, uint32_t code, const char *failure)
{
    if (session->failure || session->is_closed)
        return;
    session->failure = failure;
    h2_check(nghttp2_session_terminate_session(session->nghttp2, code));
    h2_session_flush(session);
}

/* What a callback returns, so that nghttp2 stops as soon as the session has ended. */
static int verdict(const struct h2_session *session)
{
    return session->is_closed || session->failure ? NGHTTP2_ERR_CALLBACK_FAILURE : 0;
}

static void forget_head(struct h2_session *session)
{
    h2_head_free(&session->head);
    budget_set(&session->head_hold, 0);
}

static void bound_head(struct h2_session *session, size_t size)
{
    if (size > session->max_head_size + HEAD_EXCESS)
        h2_session_fail(session, NGHTTP2_ENHANCE_YOUR_CALM, "a head is far too large");
}

static int on_begin_frame(nghttp2_session *, const nghttp2_frame_hd *frame, void *argument)
{
    struct h2_session *session = argument;
    if (frame->type == NGHTTP2_CONTINUATION) {
        session->head_wire_size += frame->length + CONTINUATION_COST;
        bound_head(session, session->head_wire_size);
    } else {
        session->head_wire_size = frame->length;
        if (session->head.stream_id) /* nghttp2 ignored it */
            forget_head(session);
    }
    if (!verdict(session) && session->role->on_frame_begin)
        session->role->on_frame_begin(session, frame);
    return verdict(session);
}

static int on_begin_headers(nghttp2_session *, const nghttp2_frame *frame, void *argument)
{
    struct h2_session *session = argument;
    session->head.stream_id = frame->hd.stream_id;
    session->head.ends_stream = frame->hd.flags & NGHTTP2_FLAG_END_STREAM;
    return 0;
}

static int refuse_head(struct h2_session *session, uint32_t code)
{
    int32_t id = session->head.stream_id;
    forget_head(session);
    h2_check(nghttp2_submit_rst_stream(session->nghttp2, NGHTTP2_FLAG_NONE, id, code));
    return NGHTTP2_ERR_TEMPORAL_CALLBACK_FAILURE;
}

static int on_header(nghttp2_session *, const nghttp2_frame *, const uint8_t *name,
                     size_t name_size, const uint8_t *value, size_t value_size, uint8_t,
                     void *argument)
{
    struct h2_session *session = argument;
    struct h2_head *head = &session->head;
    if (!h2_head_add(head, (struct slice){(const char *)name, name_size},
                     (struct slice){(const char *)value, value_size}, session->max_head_size))
        return refuse_head(session, NGHTTP2_PROTOCOL_ERROR);
    /* Only a request is turned away for want of room: a response may be a payment's only trace. */
    if (session->role->is_server && head->arena.size > UNCOUNTED_HEAD &&
        !budget_request(&session->head_hold, head->arena.size))
        return refuse_head(session, h2_session_find(session, head->stream_id)
                                        ? NGHTTP2_ENHANCE_YOUR_CALM
                                        : NGHTTP2_REFUSED_STREAM);
    bound_head(session, head->size);
    return verdict(session);
}

/* Without this, some versions drop the line and pass the rest. */
static int on_invalid_header(nghttp2_session *, const nghttp2_frame *, const uint8_t *, size_t,
                             const uint8_t *, size_t, uint8_t, void *session)
{
    return refuse_head(session, NGHTTP2_PROTOCOL_ERROR);
}

static int on_invalid_frame(nghttp2_session *, const nghttp2_frame *, int, void *session)
{
    forget_head(session);
    return 0;
}

static void receive_head(struct h2_session *session, const nghttp2_headers *frame)
{
    struct h2_head *head = &session->head;
    struct h2_stream *stream = h2_session_find(session, head->stream_id);
    if (frame->cat == NGHTTP2_HCAT_REQUEST || (stream && head->status.size)) {
        session->role->on_head(session, stream, head);
        stream = h2_session_find(session, head->stream_id);
        if (stream && head->ends_stream)
            h2_stream_receive_end(stream, &(struct headers){});
    } else if (stream && head->is_too_large) {
        refuse_head(session, NGHTTP2_ENHANCE_YOUR_CALM);
    } else if (stream) {
        h2_stream_receive_end(stream, &head->headers);
    }
    forget_head(session);
}

static int on_frame(nghttp2_session *, const nghttp2_frame *frame, void *argument)
{
    struct h2_session *session = argument;
    struct h2_stream *stream = h2_session_find(session, frame->hd.stream_id);
    if (frame->hd.type == NGHTTP2_HEADERS)
        receive_head(session, &frame->headers);
    else if (stream && frame->hd.type == NGHTTP2_RST_STREAM)
        stream->is_reset_by_peer = true;
    else if (stream && frame->hd.type == NGHTTP2_DATA && frame->hd.flags & NGHTTP2_FLAG_END_STREAM)
        h2_stream_receive_end(stream, &(struct headers){});
    if (!verdict(session) && session->role->on_frame)
        session->role->on_frame(session, frame);
    return verdict(session);
}

static int on_data_chunk(nghttp2_session *nghttp2, uint8_t, int32_t id, const uint8_t *data,
                         size_t size, void *argument)
{
    struct h2_session *session = argument;
    h2_check(nghttp2_session_consume_connection(nghttp2, size));
    struct h2_stream *stream = h2_session_find(session, id);
    if (stream)
        h2_stream_receive(stream, (struct slice){(const char *)data, size});
    return verdict(session);
}

static int on_stream_close(nghttp2_session *, int32_t id, uint32_t code, void *argument)
{
    struct h2_stream *stream = h2_session_find(argument, id);
    if (stream)
        h2_stream_close(stream, code);
    return 0;
}

static int before_frame_sent(nghttp2_session *, const nghttp2_frame *frame, void *session)
{
    struct h2_stream *stream = h2_session_find(session, frame->hd.stream_id);
    if (stream && frame->hd.type == NGHTTP2_HEADERS)
        stream->head_has_left = true;
    if (stream && frame->hd.type == NGHTTP2_RST_STREAM)
        stream->is_reset_by_us = true;
    return 0;
}

static int on_frame_sent(nghttp2_session *, const nghttp2_frame *frame, void *argument)
{
    struct h2_session *session = argument;
    if (frame->hd.type == NGHTTP2_GOAWAY && frame->goaway.error_code == NGHTTP2_PROTOCOL_ERROR &&
        !session->failure)
        session->failure = "the peer broke the rules of HTTP/2";
    if (!session->is_closed && session->role->on_frame_sent)
        session->role->on_frame_sent(session, frame);
    return 0;
}

/* nghttp2 closes the stream of a request that it cannot send, but would leave any other hanging. */
static int on_frame_not_sent(nghttp2_session *nghttp2, const nghttp2_frame *frame, int error,
                             void *session)
{
    if (frame->hd.type == NGHTTP2_HEADERS && frame->headers.cat != NGHTTP2_HCAT_REQUEST &&
        error == NGHTTP2_ERR_FRAME_SIZE_ERROR && h2_session_find(session, frame->hd.stream_id))
        h2_check(nghttp2_submit_rst_stream(nghttp2, NGHTTP2_FLAG_NONE, frame->hd.stream_id,
                                           NGHTTP2_INTERNAL_ERROR));
    return 0;
}

/* No padding is ever chosen, so the frame is its header and the data. */
static int send_data(nghttp2_session *, nghttp2_frame *, const uint8_t *header, size_t size,
                     nghttp2_data_source *source, void *argument)
{
    struct h2_session *session = argument;
    struct buffer *out = conn_output(session->conn);
    buffer_add(out, (struct slice){(const char *)header, FRAME_HEADER_SIZE});
    h2_stream_take_output(source->ptr, size, out);
    return session->is_closed || conn_is_congested(session->conn) ? NGHTTP2_ERR_PAUSE : 0;
}

static void write_frames(struct h2_session *session)
{
    while (!session->is_closed && !conn_is_congested(session->conn)) {
        const uint8_t *bytes;
        ssize_t size = nghttp2_session_mem_send(session->nghttp2, &bytes);
        if (size < 0)
            h2_session_fail(session, NGHTTP2_INTERNAL_ERROR, nghttp2_strerror(h2_check((int)size)));
        if (size <= 0 || session->is_closed)
            return;
        buffer_add(conn_output(session->conn), (struct slice){(const char *)bytes, (size_t)size});
    }
}

static void on_task(struct task *task)
{
    struct h2_session *session = CONTAINER_OF(task, struct h2_session, task);
    if (session->is_closed) {
        nghttp2_session_del(session->nghttp2);
        forget_head(session);
        session->role->free_session(session);
        return;
    }
    write_frames(session);
    if (session->is_closed)
        return;
    if (session->failure)
        session->role->on_finished(session, session->failure);
    else if (!nghttp2_session_want_read(session->nghttp2) &&
             !nghttp2_session_want_write(session->nghttp2))
        session->role->on_finished(session, "the connection was ended by a GOAWAY");
}

static size_t on_data(void *owner, struct slice input)
{
    struct h2_session *session = owner;
    if (session->failure)
        return input.size;
    ssize_t used =
        nghttp2_session_mem_recv(session->nghttp2, (const uint8_t *)input.data, input.size);
    if (session->is_closed)
        return input.size;
    if (used < 0)
        h2_session_fail(session,
                        used == NGHTTP2_ERR_FLOODED ? NGHTTP2_ENHANCE_YOUR_CALM
                                                    : NGHTTP2_PROTOCOL_ERROR,
                        nghttp2_strerror(h2_check((int)used)));
    else if (nghttp2_session_get_outbound_queue_size(session->nghttp2) > MAX_QUEUED_FRAMES)
        h2_session_fail(session, NGHTTP2_ENHANCE_YOUR_CALM, "the peer sends but does not read");
    h2_session_flush(session);
    return input.size;
}

static void on_end(void *owner)
{
    struct h2_session *session = owner;
    const char *failure = session->conn->failure;
    session->role->on_finished(session, failure ? failure : "the peer closed the connection");
}

/* A client reads on after a failed write: whole responses or a GOAWAY may be waiting. */
static void on_broken(void *owner)
{
    struct h2_session *session = owner;
    if (session->role->is_server)
        on_end(session);
}

static void on_drained(void *session)
{
    h2_session_flush(session);
}

static void *allocate(size_t size, void *)
{
    return freelist_alloc(size ? size : 1);
}

static void release(void *block, void *)
{
    freelist_free(block);
}

static void *allocate_zeroed(size_t count, size_t size, void *)
{
    return calloc(count, size);
}

static void *resize(void *block, size_t size, void *)
{
    return realloc(block, size);
}

static nghttp2_session_callbacks *new_callbacks(void)
{
    nghttp2_session_callbacks *callbacks;
    h2_check(nghttp2_session_callbacks_new(&callbacks));
    nghttp2_session_callbacks_set_on_begin_frame_callback(callbacks, on_begin_frame);
    nghttp2_session_callbacks_set_on_begin_headers_callback(callbacks, on_begin_headers);
    nghttp2_session_callbacks_set_on_header_callback(callbacks, on_header);
    nghttp2_session_callbacks_set_on_invalid_header_callback(callbacks, on_invalid_header);
    nghttp2_session_callbacks_set_on_invalid_frame_recv_callback(callbacks, on_invalid_frame);
    nghttp2_session_callbacks_set_on_frame_recv_callback(callbacks, on_frame);
    nghttp2_session_callbacks_set_on_data_chunk_recv_callback(callbacks, on_data_chunk);
    nghttp2_session_callbacks_set_on_stream_close_callback(callbacks, on_stream_close);
    nghttp2_session_callbacks_set_before_frame_send_callback(callbacks, before_frame_sent);
    nghttp2_session_callbacks_set_on_frame_send_callback(callbacks, on_frame_sent);
    nghttp2_session_callbacks_set_on_frame_not_send_callback(callbacks, on_frame_not_sent);
    nghttp2_session_callbacks_set_send_data_callback(callbacks, send_data);
    return callbacks;
}

static void create_nghttp2(struct h2_session *session)
{
    nghttp2_mem memory = {nullptr, allocate, release, allocate_zeroed, resize};
    nghttp2_session_callbacks *callbacks = new_callbacks();
    nghttp2_option *options;
    h2_check(nghttp2_option_new(&options));
    nghttp2_option_set_no_auto_window_update(options, 1);
    nghttp2_option_set_no_closed_streams(options, 1);
    nghttp2_option_set_max_send_header_block_length(options, INT32_MAX); /* bounded on arrival */
    h2_check((session->role->is_server ? nghttp2_session_server_new3 : nghttp2_session_client_new3)(
        &session->nghttp2, callbacks, session, options, &memory));
    nghttp2_option_del(options);
    nghttp2_session_callbacks_del(callbacks);
}

void h2_session_start(struct h2_session *session, const struct h2_role *role, struct conn *conn,
                      size_t max_head_size, uint32_t max_streams)
{
    static const struct conn_events events = {on_data, on_end, on_drained, on_broken};
    session->role = role;
    session->conn = conn;
    session->max_head_size = max_head_size;
    session->task.run = on_task;
    list_init(&session->streams);
    create_nghttp2(session);

    const nghttp2_settings_entry settings[] = {
        {NGHTTP2_SETTINGS_MAX_CONCURRENT_STREAMS, max_streams}, {NGHTTP2_SETTINGS_ENABLE_PUSH, 0}};
    h2_check(nghttp2_submit_settings(session->nghttp2, NGHTTP2_FLAG_NONE, settings,
                                     role->is_server ? 1 : 2));
    h2_check(nghttp2_session_set_local_window_size(session->nghttp2, NGHTTP2_FLAG_NONE, 0,
                                                   CONNECTION_WINDOW));
    conn_attach(conn, &events, session);
    h2_session_flush(session);
}

void h2_session_close(struct h2_session *session)
{
    if (session->is_closed)
        return;
    session->is_closed = true;
    h2_session_flush(session); /* nghttp2 may be on the stack, so it goes later */
    while (!list_empty(&session->streams))
        h2_stream_close(CONTAINER_OF(session->streams.next, struct h2_stream, link),
                        NGHTTP2_CANCEL);
}
