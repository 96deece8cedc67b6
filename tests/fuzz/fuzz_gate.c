/* The whole server, evhttp included, on a socket of its own. It finds the same requests in a
 * client's bytes however they arrive, hands on only sound ones, and lets go of the connection. */
#include "server.h"

/* The handler, which writes down what it is given. */
static struct {
    struct stream *client;
    int64_t length;
    size_t request_start, body_start;
    struct buffer seen;
} handler;

static void on_data(void *, struct slice piece)
{
    buffer_add(&handler.seen, piece);
}

static void on_end(void *, const struct headers *trailers)
{
    int64_t length = (int64_t)(handler.seen.size - handler.body_start);
    REQUIRE(handler.length == LENGTH_UNKNOWN || handler.length == length);
    stream_respond(handler.client, &(struct response){.status = 200}, SLICE("ok"));
    for (size_t i = 0; i < trailers->count; i++)
        header_write(&handler.seen, trailers->lines[i].name, trailers->lines[i].value);
    handler.client = nullptr;
}

static void on_failure(void *, const struct stream_failure *)
{
    handler.seen.size = handler.request_start;
    handler.client = nullptr;
}

static void on_request(void *owner, struct stream *client, const struct request *request)
{
    static const struct stream_events events = {
        .on_data = on_data, .on_end = on_end, .on_failure = on_failure};
    REQUIRE(!handler.client);
    handler.client = client;
    handler.length = request->length;
    handler.request_start = handler.seen.size;
    header_write(&handler.seen, request->method, request->target);
    for (size_t i = 0; i < request->headers.count; i++) {
        const struct header *line = &request->headers.lines[i];
        require_sound_line(line);
        header_write(&handler.seen, line->name, line->value);
    }
    handler.body_start = handler.seen.size;
    stream_accept(client, &events, owner);
}

static void on_refused(void *, int status, const char *code)
{
    buffer_printf(&handler.seen, "%d %s", status, code);
}

static struct slice requests_in(struct slice input, size_t step, struct arena *arena)
{
    static const struct front_events events = {on_request, on_refused, nullptr};
    converse(&events, input, step);
    REQUIRE(!handler.client);
    return fuzz_keep(&handler.seen, arena);
}

static void fuzz(struct slice input, struct arena *arena)
{
    if (slice_starts_with(input, SLICE("PRI * HTTP/2.0")))
        return; /* fuzz_h2.c has those */
    struct slice whole = requests_in(input, input.size, arena);
    REQUIRE(slice_equal(requests_in(input, 1 + input.size / PIECES, arena), whole));
}
