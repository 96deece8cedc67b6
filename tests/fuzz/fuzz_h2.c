/* The server, given any frames after HTTP/2's preface. It hands on only requests that HTTP/1.1 can
 * carry, holds bodies to their lengths, and lets go of every stream, whatever their owners do. */
#include "server.h"

#include "http/start_line.h"

/* The path's last byte chooses what its handler does. */
enum {
    PAUSES = 1,
    RESPONDS_FIRST = 2,
    HAS_BODY = 4,
    ABORTS = 8
};

struct handler {
    struct stream *client;
    int64_t length, received;
    unsigned plan;
    struct task resume;
};

static size_t handler_count;

static void handler_free(struct handler *handler)
{
    task_cancel(&handler->resume);
    free(handler);
    handler_count--;
}

static void start_response(const struct handler *handler)
{
    static const char body[20000];
    stream_send_head(handler->client, &(struct response){.status = 200, .length = LENGTH_UNKNOWN});
    if (handler->plan & HAS_BODY)
        stream_write(handler->client, (struct slice){body, sizeof body});
}

static void on_resume(struct task *task)
{
    stream_resume(CONTAINER_OF(task, struct handler, resume)->client);
}

static void on_data(void *owner, struct slice piece)
{
    struct handler *handler = owner;
    handler->received += (int64_t)piece.size;
    REQUIRE(handler->length == LENGTH_UNKNOWN || handler->received <= handler->length);
    if (handler->plan & ABORTS) {
        stream_abort(handler->client);
        handler_free(handler);
    } else if (handler->plan & PAUSES) {
        stream_pause(handler->client);
        loop_defer(server.loop, &handler->resume);
    }
}

static void on_end(void *owner, const struct headers *trailers)
{
    struct handler *handler = owner;
    REQUIRE(handler->length == LENGTH_UNKNOWN || handler->received == handler->length);
    for (size_t i = 0; i < trailers->count; i++)
        if (header_is_forwarded(&trailers->lines[i]))
            require_sound_line(&trailers->lines[i]);
    if (!(handler->plan & RESPONDS_FIRST))
        start_response(handler);
    stream_end(handler->client, trailers);
    handler_free(handler);
}

static void on_failure(void *handler, const struct stream_failure *failure)
{
    REQUIRE(failure->detail && !stream_error_proves_unsent(failure->error));
    handler_free(handler);
}

static void require_sound_head(const struct request *request)
{
    struct buffer line = {};
    struct request read_back = {};
    bool is_http_1_0;
    buffer_printf(&line, "%.*s %.*s HTTP/1.1", SLICE_ARGS(request->method),
                  SLICE_ARGS(request->target));
    REQUIRE(request_line_parse(buffer_slice(&line), &read_back, &is_http_1_0) == REQUEST_LINE_OK);
    REQUIRE(slice_equal(read_back.target, request->target) && !read_back.authority.size);
    buffer_free(&line);
    REQUIRE(authority_is_valid(request->authority) && !request->upgrade.size);
    for (size_t i = 0; i < request->headers.count; i++)
        require_sound_line(&request->headers.lines[i]);
}

static void on_request(void *, struct stream *client, const struct request *request)
{
    static const struct stream_events events = {
        .on_data = on_data, .on_end = on_end, .on_failure = on_failure};
    require_sound_head(request);
    struct handler *handler = memory_alloc(sizeof *handler);
    *handler = (struct handler){.client = client,
                                .length = request->length,
                                .plan = (uint8_t)request->path.data[request->path.size - 1],
                                .resume.run = on_resume};
    handler_count++;
    stream_accept(client, &events, handler);
    if (handler->plan & RESPONDS_FIRST)
        start_response(handler);
}

static void fuzz(struct slice input, struct arena *arena)
{
    static const struct front_events events = {.on_request = on_request};
    struct buffer bytes = {};
    buffer_add(&bytes, SLICE("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"));
    buffer_add(&bytes, input);
    input = arena_take(arena, &bytes);
    converse(&events, input, input.size);
    converse(&events, input, 1 + input.size / PIECES);
    REQUIRE(!handler_count);
}
