#include "proxy/reply.h"

#include "http/grpc.h"

static void add_line(struct exchange *exchange, struct response *response, struct slice name,
                     struct slice value)
{
    headers_append(&response->headers, &exchange->arena,
                   (struct header){.name = name, .value = value});
}

static bool is_status_header(const struct header *line)
{
    return line->kind == HEADER_IDEMPOTENCY_STATUS;
}

static void add_status_headers(struct exchange *exchange, struct response *response)
{
    if (exchange->mode == MODE_PASS || !exchange->policy->status_headers)
        return;
    headers_remove_if(&response->headers, is_status_header);
    add_line(exchange, response, SLICE("Idempotency-Status"),
             outcome_name(exchange->report.outcome));
    if (exchange->report.outcome == OUTCOME_REPLAYED) {
        add_line(exchange, response, SLICE("Idempotent-Replayed"), SLICE("true"));
        add_line(exchange, response, SLICE("Idempotency-Replayed"), SLICE("true"));
    }
}

/* The request's origin if it is listed, else "*" if that is, else nothing. */
static struct slice allowed_origin(const struct exchange *exchange)
{
    const struct slices *listed = &exchange->policy->cors_origins;
    const struct header *origin =
        listed->count ? headers_find(&exchange->request.headers, HEADER_ORIGIN) : nullptr;
    struct slice allowed = {};
    for (size_t i = 0; origin && i < listed->count; i++) {
        if (slice_equal(listed->items[i], SLICE("*")))
            allowed = listed->items[i];
        else if (slice_equal_nocase(listed->items[i], origin->value))
            return origin->value;
    }
    return allowed;
}

/* Who may read the upstream's answers is the upstream's to say; the proxy speaks for its own. */
static void add_cors_headers(struct exchange *exchange, struct response *response, bool is_own)
{
    struct slice origin = allowed_origin(exchange);
    if (!origin.size || (!is_own && exchange->mode == MODE_PASS))
        return;
    add_line(exchange, response, SLICE("Access-Control-Expose-Headers"),
             SLICE("Idempotency-Status, Idempotent-Replayed, Idempotency-Replayed, Retry-After"));
    if (!is_own)
        return;
    add_line(exchange, response, SLICE("Access-Control-Allow-Origin"), origin);
    add_line(exchange, response, SLICE("Vary"), SLICE("Origin"));
    if (!slice_equal(origin, SLICE("*")))
        add_line(exchange, response, SLICE("Access-Control-Allow-Credentials"), SLICE("true"));
}

static void add_proxy_headers(struct exchange *exchange, struct response *response, bool is_own)
{
    if (!exchange->report.is_written)
        exchange->report.status = response->status;
    report_grpc_status(exchange, &response->headers);
    add_status_headers(exchange, response);
    add_cors_headers(exchange, response, is_own);
}

void reply_interim(void *owner, struct response *response)
{
    const struct exchange *exchange = owner;
    if (exchange->client)
        stream_send_head(exchange->client, response);
}

void reply_start(struct exchange *exchange, struct response *response)
{
    add_proxy_headers(exchange, response, false);
    if (exchange->client)
        stream_send_head(exchange->client, response);
}

void reply_relay(struct exchange *exchange, struct slice piece)
{
    if (!exchange->client)
        return;
    stream_write(exchange->client, piece);
    if (exchange->upstream && stream_is_congested(exchange->client))
        stream_pause(exchange->upstream);
}

void reply_on_drained(struct exchange *exchange)
{
    stream_resume(exchange->upstream);
}

void reply_end(struct exchange *exchange, const struct headers *trailers)
{
    report_grpc_status(exchange, trailers);
    if (exchange->client)
        stream_end(exchange->client, trailers);
    exchange->client = nullptr;
}

static void send_whole(struct exchange *exchange, const struct response *response,
                       struct slice body)
{
    report_grpc_status(exchange, &response->trailers);
    if (exchange->client)
        stream_respond(exchange->client, response, body);
    exchange->client = nullptr;
}

void reply_whole(struct exchange *exchange, struct response *response, struct slice body)
{
    add_proxy_headers(exchange, response, false);
    send_whole(exchange, response, body);
}

void reply_problem(struct exchange *exchange, const struct problem *problem, bool has_record)
{
    struct response response;
    struct buffer body = {};
    char id[2 * STORE_ID_SIZE];
    struct problem_facts facts = {
        .original_status = problem->status == 410 ? exchange->replay.status : 0,
        .request_id = report_request_id(exchange),
        .record_id = has_record ? report_record_id(exchange, id) : SLICE(""),
    };
    exchange->report.code = problem->code;
    if (exchange->is_grpc)
        grpc_render_problem(problem, &facts, &response, &exchange->arena);
    else
        problem_render(problem, &facts, &response, &body, &exchange->arena);
    if (exchange->policy->docs_link.size)
        add_line(exchange, &response, SLICE("Link"),
                 arena_copy(&exchange->arena, exchange->policy->docs_link));
    add_proxy_headers(exchange, &response, true);
    send_whole(exchange, &response, buffer_slice(&body));
    buffer_free(&body);
}

void reply_abort(struct exchange *exchange)
{
    if (exchange->client)
        stream_abort(exchange->client);
    exchange->client = nullptr;
}

void reply_upgrade(struct exchange *exchange, const struct response *response, struct conn *peer)
{
    exchange->report.status = response->status;
    stream_upgrade(exchange->client, response, peer);
    exchange->client = nullptr;
}
