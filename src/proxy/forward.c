#include "proxy/forward.h"

#include "http/grpc.h"
#include "proxy/login.h"

#include <stdatomic.h>

enum {
    OWN_LINES = 6
};

/* The upstream's header lines, while they are put together. */
struct lines {
    const struct request *request;
    bool peer_is_trusted;
    struct headers headers;
    struct arena *arena;
};

static void add(struct lines *lines, struct slice name, struct slice value)
{
    headers_append(&lines->headers, lines->arena, (struct header){.name = name, .value = value});
}

static void add_and_free(struct lines *lines, struct slice name, struct buffer *value)
{
    add(lines, name, arena_take(lines->arena, value));
}

static void warn_once_of_replacing(const struct request *request)
{
    static atomic_bool warned;
    if (!warned && !atomic_exchange(&warned, true))
        log_warn("replaced the X-Forwarded-* or Forwarded headers from %s; if that is a proxy of "
                 "yours, add it to trusted_proxies",
                 request->peer.address);
}

static void add_client_lines(struct lines *lines)
{
    const struct headers *given = &lines->request->headers;
    for (const struct header *line = given->lines; line < given->lines + given->count; line++) {
        enum header_kind kind = line->kind;
        if (header_is_forwarding(line) && !lines->peer_is_trusted)
            warn_once_of_replacing(lines->request);
        else if (header_is_forwarded(line) && kind != HEADER_HOST && kind != HEADER_X_REQUEST_ID &&
                 kind != HEADER_X_FORWARDED_FOR)
            headers_append(&lines->headers, lines->arena, *line);
    }
}

static void add_forwarded_for(struct lines *lines)
{
    const struct request *request = lines->request;
    struct buffer chain = {};
    for (size_t i = 0; lines->peer_is_trusted && i < request->headers.count; i++) {
        const struct header *line = &request->headers.lines[i];
        if (line->kind == HEADER_X_FORWARDED_FOR && line->value.size) {
            buffer_add(&chain, line->value);
            buffer_add(&chain, SLICE(", "));
        }
    }
    buffer_add(&chain, slice_of(request->peer.address));
    add_and_free(lines, SLICE("X-Forwarded-For"), &chain);
}

/* Only for a request that came with one, since the X-Forwarded lines say the same. */
static void add_forwarded(struct lines *lines)
{
    const struct request *request = lines->request;
    const struct peer *peer = &request->peer;
    struct buffer value = {};
    if (strchr(peer->address, ':'))
        buffer_printf(&value, "for=\"[%s]\"", peer->address);
    else
        buffer_printf(&value, "for=%s", strchr(peer->address, '.') ? peer->address : "unknown");
    if (request->authority.size)
        buffer_printf(&value, ";host=\"%.*s\"", SLICE_ARGS(request->authority));
    buffer_printf(&value, ";proto=%s", peer->tls ? "https" : "http");
    add_and_free(lines, SLICE("Forwarded"), &value);
}

static bool keeps_clients(const struct lines *lines, enum header_kind kind)
{
    return lines->peer_is_trusted && headers_find(&lines->request->headers, kind);
}

struct headers forward_headers(const struct exchange *exchange, struct arena *arena)
{
    const struct request *request = &exchange->request;
    struct lines lines = {request, exchange_trusts_peer(exchange),
                          headers_with_room(request->headers.count + OWN_LINES, arena), arena};
    add_client_lines(&lines);
    add_forwarded_for(&lines);
    if (!keeps_clients(&lines, HEADER_X_FORWARDED_PROTO))
        add(&lines, SLICE("X-Forwarded-Proto"), request->peer.tls ? SLICE("https") : SLICE("http"));
    if (request->authority.size && !keeps_clients(&lines, HEADER_X_FORWARDED_HOST))
        add(&lines, SLICE("X-Forwarded-Host"), request->authority);
    if (headers_find(&request->headers, HEADER_FORWARDED))
        add_forwarded(&lines);
    add(&lines, SLICE("X-Request-Id"), exchange->request_id);
    return lines.headers;
}

/* Never HTTP/2, which Java's client offers unasked: its retries would pass the guard unseen. */
static struct slice protocols_to_offer(struct slice asked, struct arena *arena)
{
    struct buffer kept = {};
    for (struct slice protocol; slice_next_item(&asked, &protocol);) {
        if (slice_matches(protocol, SLICE("h2*")) || slice_matches(protocol, SLICE("http/*")))
            continue;
        buffer_add(&kept, kept.size ? SLICE(", ") : SLICE(""));
        buffer_add(&kept, protocol);
    }
    return kept.size ? arena_take(arena, &kept) : SLICE("");
}

void forward_request(struct exchange *exchange, const struct stream_events *events)
{
    uint64_t memory[256];
    struct arena arena;
    arena_init(&arena, memory, sizeof memory);

    const struct request *request = &exchange->request;
    bool is_plain = exchange->mode == MODE_PASS;
    struct upstream_request message = {
        .method = request->method,
        .target = request_origin_form(request, &arena),
        .authority = request->authority,
        .headers = forward_headers(exchange, &arena),
        .has_body = request->has_framing || !is_plain,
        .streams_body = forward_streams_body(exchange),
        .length = request->length,
        .body = buffer_slice(&exchange->upload.body),
        .trailers = exchange->upload.trailers,
        .is_grpc = exchange->is_grpc,
        .accepts_trailers = request->accepts_trailers || exchange->is_grpc,
        .may_resend = is_plain && !request->length && method_is_safe(request->method),
        .is_guarded = !is_plain,
        .logs_in = login_applies(request),
        .timeout_ms = exchange->route->timeout_ms,
    };
    if (!is_plain)
        headers_append(&message.headers, &arena,
                       (struct header){.name = SLICE("Idempotency-Attempt"),
                                       .value = report_attempt(exchange, &exchange->attempt)});
    /* At its deadline the server would cancel the call, and leave the key unknown. */
    if (exchange->is_grpc && exchange->mode == MODE_GUARD)
        headers_remove_if(&message.headers, grpc_is_timeout);
    if (is_plain && exchange->client)
        message.upgrade = protocols_to_offer(request->upgrade, &exchange->arena);
    if (message.logs_in)
        message.reservation = login_reserve(exchange);
    exchange->upstream = upstream_open(exchange_pool(exchange), &message, events, exchange);
    arena_free(&arena);
}
