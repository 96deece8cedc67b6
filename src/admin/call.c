#include "admin/call.h"

#include "base/text.h"

#include <stdio.h>

static void call_free(struct admin_call *call)
{
    buffer_free(&call->body);
    buffer_free(&call->response_body);
    arena_free(&call->arena);
    free(call);
}

static void on_data(void *owner, struct slice piece)
{
    struct admin_call *call = owner;
    buffer_add(&call->body, piece);
}

static void on_end(void *owner, const struct headers *)
{
    struct admin_call *call = owner;
    call->received = true;
    call->handle(call);
}

static void on_failure(void *owner, const struct stream_failure *)
{
    struct admin_call *call = owner;
    call->client = nullptr;
    if (!call->received)
        call_free(call);
}

void admin_call_start(struct daemon_state *daemon, struct stream *client,
                      const struct request *request, void (*handle)(struct admin_call *call))
{
    static const struct stream_events events = {
        .on_data = on_data, .on_end = on_end, .on_failure = on_failure};
    struct admin_call *call = memory_zeroed(sizeof *call);
    call->daemon = daemon;
    call->session = daemon->session;
    call->uid = request->peer.uid;
    call->client = client;
    call->handle = handle;
    call->query = arena_copy(&call->arena, request->query);
    stream_accept(client, &events, call);
}

static struct slice decode(struct slice encoded, struct arena *arena)
{
    return text_percent_decode(encoded, true, arena_zeroed(arena, encoded.size + 1), nullptr);
}

struct slices admin_call_options(struct admin_call *call, const char *name)
{
    size_t pairs = 0;
    for (struct slice rest = call->query; rest.size; slice_cut(&rest, '&'))
        pairs++;

    struct slices values = {arena_alloc(&call->arena, pairs * sizeof *values.items), 0};
    for (struct slice rest = call->query; rest.size;) {
        struct slice pair = slice_cut(&rest, '&');
        if (slice_equal(slice_cut(&pair, '='), slice_of(name)))
            values.items[values.count++] = decode(pair, &call->arena);
    }
    return values;
}

struct slice admin_call_option(struct admin_call *call, const char *name)
{
    struct slices values = admin_call_options(call, name);
    return values.count ? values.items[0] : (struct slice){};
}

bool admin_call_is_abandoned(const struct admin_call *call)
{
    return !call->client;
}

static void on_store_done(struct store_op *op, const struct store_reply *reply)
{
    struct admin_call *call = CONTAINER_OF(op, struct admin_call, op);
    call->on_stored(call, reply);
}

void admin_call_store(struct admin_call *call,
                      void (*on_stored)(struct admin_call *call, const struct store_reply *reply))
{
    if (admin_call_is_abandoned(call)) {
        call_free(call);
        return;
    }
    call->on_stored = on_stored;
    call->op.on_done = on_store_done;
    store_submit(call->session, &call->op);
}

static void end(struct admin_call *call, int status, const char *content_type)
{
    struct response response = {.status = status, .headers = call->response_headers};
    headers_add(&response.headers, &call->arena, SLICE("Content-Type"), slice_of(content_type));
    if (call->client)
        stream_respond(call->client, &response, buffer_slice(&call->response_body));
    call_free(call);
}

void admin_call_finish(struct admin_call *call, const char *content_type)
{
    end(call, 200, content_type);
}

void admin_call_say(struct admin_call *call, int status, const char *format, ...)
{
    char line[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line, sizeof line, format, arguments);
    va_end(arguments);
    buffer_printf(&call->response_body, "%s\n", line);
    end(call, status, "text/plain; charset=utf-8");
}
