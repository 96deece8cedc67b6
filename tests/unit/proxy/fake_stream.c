#include "proxy/fake_stream.h"

#include "proxy/fake_log.h"
#include "proxy/fake_loop.h"

static struct fake_stream streams[512], *upstreams[COUNT_OF(streams)];
static size_t stream_count, upstream_count, pools_and_reservations;
static struct arena memory;

static struct fake_stream *held(const struct stream *stream)
{
    struct fake_stream *fake = CONTAINER_OF(stream, struct fake_stream, stream);
    REQUIRE(fake->is_held, "a stream was used after it was let go of");
    return fake;
}

static struct fake_stream *writable(struct stream *stream)
{
    struct fake_stream *fake = held(stream);
    REQUIRE(!fake->is_client || fake->response.status, "a client got a body before a head");
    REQUIRE(!fake->is_ended, "a message went on after its end");
    return fake;
}

static int64_t declared_length(const struct fake_stream *fake)
{
    return fake->is_client ? fake->response.length : fake->request.length;
}

static void on_write(struct stream *stream, struct slice piece)
{
    struct fake_stream *fake = writable(stream);
    buffer_add(&fake->body, piece);
    REQUIRE(declared_length(fake) == LENGTH_UNKNOWN ||
                (int64_t)fake->body.size <= declared_length(fake),
            "a body is longer than declared");
}

static void on_end(struct stream *stream, const struct headers *)
{
    struct fake_stream *fake = writable(stream);
    REQUIRE((int64_t)fake->body.size >= declared_length(fake), "a body is shorter than declared");
    fake->is_ended = true;
    fake->is_held = !fake->is_client;
}

static void on_abort(struct stream *stream)
{
    struct fake_stream *fake = held(stream);
    fake->is_aborted = true;
    fake->is_held = false;
}

static void on_pause(struct stream *stream)
{
    held(stream)->is_paused = true;
}

static void on_resume(struct stream *stream)
{
    held(stream)->is_paused = false;
}

static bool is_congested(const struct stream *stream)
{
    return held(stream)->is_congested;
}

static void on_accept(struct stream *stream)
{
    held(stream);
}

static void on_send_head(struct stream *stream, const struct response *response)
{
    struct fake_stream *fake = held(stream);
    REQUIRE(!fake->response.status, "a client got a head after the final one");
    if (response->status < 200) {
        fake->interims++;
        return;
    }
    fake->response = *response;
    fake->response.reason = arena_copy(&memory, response->reason);
    fake->response.headers = headers_copy(&response->headers, &memory);
}

static void on_upgrade(struct stream *stream, const struct response *response, struct conn *)
{
    struct fake_stream *fake = held(stream);
    on_send_head(stream, response);
    fake->is_upgraded = true;
    fake->is_held = false;
}

static struct fake_stream *stream_new(const struct stream_ops *ops)
{
    REQUIRE(stream_count < COUNT_OF(streams), "too many streams");
    struct fake_stream *fake = &streams[stream_count++];
    *fake = (struct fake_stream){.stream.ops = ops, .is_held = true};
    return fake;
}

struct fake_stream *fake_client_new(void)
{
    static const struct stream_ops ops = {on_write,  on_end,       on_abort,
                                          on_pause,  on_resume,    is_congested,
                                          on_accept, on_send_head, on_upgrade};
    struct fake_stream *fake = stream_new(&ops);
    fake->is_client = true;
    fake->stream.context = &fake->context;
    return fake;
}

struct stream *upstream_open(struct pool *pool, const struct upstream_request *request,
                             const struct stream_events *events, void *owner)
{
    static const struct stream_ops ops = {on_write,  on_end,       on_abort,         on_pause,
                                          on_resume, is_congested, .accept = nullptr};
    REQUIRE(pool, "a request has no pool");
    struct fake_stream *fake = upstreams[upstream_count++] = stream_new(&ops);
    fake->stream.events = events;
    fake->stream.owner = owner;
    fake->request = *request;
    fake->request.method = arena_copy(&memory, request->method);
    fake->request.target = arena_copy(&memory, request->target);
    fake->request.authority = arena_copy(&memory, request->authority);
    fake->request.headers = headers_copy(&request->headers, &memory);
    fake->is_ended = !request->streams_body;
    if (fake->is_ended)
        buffer_add(&fake->body, request->body);
    return &fake->stream;
}

struct pool *pool_new(struct loop *, const struct upstream_settings *)
{
    pools_and_reservations++;
    return memory_alloc(1);
}

void pool_free(struct pool *pool)
{
    pools_and_reservations--;
    free(pool);
}

struct reservation *reservation_new(void)
{
    pools_and_reservations++;
    return memory_alloc(1);
}

void reservation_move(struct reservation *reservation, struct pool *pool)
{
    REQUIRE(reservation && pool, "a move lacks its reservation or its pool");
}

void reservation_free(struct reservation *reservation)
{
    pools_and_reservations--;
    free(reservation);
}

size_t fake_upstream_count(void)
{
    return upstream_count;
}

struct fake_stream *fake_upstream(size_t index)
{
    REQUIRE(index < upstream_count, "the upstream got no such request");
    return upstreams[index];
}

void fake_streams_clear(void)
{
    for (struct fake_stream *fake = streams; fake < streams + stream_count; fake++) {
        REQUIRE(!fake->is_held, "a stream was never let go of");
        if (fake->context)
            fake->context->on_close(fake->context);
        buffer_free(&fake->body);
    }
    REQUIRE(!pools_and_reservations, "a pool or reservation was never freed");
    stream_count = upstream_count = 0;
    arena_free(&memory);
}

static const struct stream_events *events_of(struct fake_stream *fake)
{
    REQUIRE(held(&fake->stream)->stream.events, "a stream was never accepted");
    return fake->stream.events;
}

void fake_data(struct fake_stream *fake, struct slice piece)
{
    REQUIRE(!fake->is_paused, "a paused stream gives no data");
    struct arena loan = {};
    events_of(fake)->on_data(fake->stream.owner, arena_copy(&loan, piece));
    arena_free(&loan);
    fake_loop_turn();
}

void fake_end(struct fake_stream *fake)
{
    const struct stream_events *events = events_of(fake);
    fake->gave_end = true;
    fake->is_held = fake->is_client;
    events->on_end(fake->stream.owner, &(struct headers){});
    fake_loop_turn();
}

void fake_drain(struct fake_stream *fake)
{
    fake->is_congested = false;
    if (events_of(fake)->on_drained)
        events_of(fake)->on_drained(fake->stream.owner);
    fake_loop_turn();
}

void fake_fail(struct fake_stream *fake, enum stream_error error, const char *detail)
{
    const struct stream_events *events = events_of(fake);
    fake->is_held = false;
    events->on_failure(fake->stream.owner, &(struct stream_failure){error, detail, nullptr});
    fake_loop_turn();
}

void fake_head(struct fake_stream *fake, int status, int64_t length, const char *lines)
{
    const struct stream_events *events = events_of(fake);
    struct arena loan = {};
    struct headers headers = fake_headers(lines);
    struct response response = {.status = status,
                                .reason = SLICE(""),
                                .headers = headers_copy(&headers, &loan),
                                .length = length};
    fake->gave_head = status >= 200;
    fake->is_held = status != 101;
    if (status == 101)
        events->on_upgrade(fake->stream.owner, &response, nullptr);
    else if (status < 200)
        events->on_interim(fake->stream.owner, &response);
    else
        events->on_head(fake->stream.owner, &response, length && status_allows_body(status));
    arena_free(&loan);
    fake_loop_turn();
}

void fake_silence(struct fake_stream *fake)
{
    events_of(fake)->on_silence(fake->stream.owner);
    fake_loop_turn();
}

struct headers fake_headers(const char *lines)
{
    struct headers headers = {};
    for (struct slice rest = arena_copy(&memory, slice_of(lines)); rest.size;) {
        struct slice value = slice_cut(&rest, '\n'), name = slice_cut(&value, ':');
        headers_add(&headers, &memory, name, slice_trim(value));
    }
    return headers;
}

const char *fake_header(const struct headers *headers, const char *name)
{
    struct buffer values = {};
    for (size_t i = 0; i < headers->count; i++)
        if (slice_equal_nocase(headers->lines[i].name, slice_of(name)))
            buffer_printf(&values, "%s%.*s", values.size ? "|" : "",
                          SLICE_ARGS(headers->lines[i].value));
    return arena_take(&memory, &values).data;
}
