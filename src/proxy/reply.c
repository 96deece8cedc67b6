/* Everything that goes to the client passes here, and gets the proxy's own header lines. */
#include "proxy/exchange.h"

static void add_line(struct exchange *exchange, struct response *response, struct slice name,
                     struct slice value)
{
    headers_append(&response->headers, &exchange->arena,
                   (struct header){.name = name, .value = value});
}

static void remove_lines(struct response *response, enum header_kind kind)
{
    struct headers *headers = &response->headers;
    size_t kept = 0;
    for (size_t i = 0; i < headers->count; i++)
        if (headers->lines[i].kind != kind)
            headers->lines[kept++] = headers->lines[i];
    headers->count = kept;
}

static void add_status_headers(struct exchange *exchange, struct response *response)
{
    if (exchange->outcome == OUTCOME_PASSED || !exchange->policy->status_headers)
        return;
    remove_lines(response, HEADER_IDEMPOTENCY_STATUS);
    add_line(exchange, response, SLICE("Idempotency-Status"), outcome_name(exchange->outcome));
    if (exchange->outcome == OUTCOME_REPLAYED) {
        add_line(exchange, response, SLICE("Idempotent-Replayed"), SLICE("true"));
        add_line(exchange, response, SLICE("Idempotency-Replayed"), SLICE("true"));
    }
}

/* The request's origin if it is listed, else "*" if that is, else nothing. */
static struct slice allowed_origin(const struct exchange *exchange)
{
    const struct slices *listed = &exchange->policy->cors_origins;
    const struct header *origin =
        listed->count ? headers_find(&exchange->request.headers, HEADER_ORIGIN) : NULL;
    struct slice allowed = {0};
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
    if (!origin.size || (!is_own && exchange->outcome == OUTCOME_PASSED))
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

static void dress(struct exchange *exchange, struct response *response, bool is_own)
{
    if (!exchange->reported)
        exchange->status = response->status;
    add_status_headers(exchange, response);
    add_cors_headers(exchange, response, is_own);
}

void reply_interim(void *owner, struct response *response)
{
    const struct exchange *exchange = owner;
    if (exchange->client)
        client_reply_interim(exchange->client, response);
}

void reply_start(struct exchange *exchange, struct response *response)
{
    dress(exchange, response, false);
    if (exchange->client)
        client_reply_start(exchange->client, response);
}

void reply_relay(struct exchange *exchange, struct slice piece)
{
    if (!exchange->client)
        return;
    client_reply_write(exchange->client, piece);
    if (client_is_congested(exchange->client))
        attempt_pause(&exchange->attempt);
}

void reply_on_drained(void *owner)
{
    struct exchange *exchange = owner;
    attempt_resume(&exchange->attempt);
}

void reply_end(struct exchange *exchange)
{
    if (exchange->client)
        client_reply_end(exchange->client);
    exchange->client = NULL;
}

static void send_whole(struct exchange *exchange, const struct response *response,
                       struct slice body)
{
    if (exchange->client)
        client_reply(exchange->client, response, body);
    exchange->client = NULL;
}

void reply_whole(struct exchange *exchange, struct response *response, struct slice body)
{
    dress(exchange, response, false);
    send_whole(exchange, response, body);
}

void reply_problem(struct exchange *exchange, const struct problem *problem)
{
    struct response response;
    struct buffer body = {0};
    exchange->code = problem->code;
    problem_render(problem, &response, &body, &exchange->arena);
    dress(exchange, &response, true);
    send_whole(exchange, &response, buffer_slice(&body));
    buffer_free(&body);
}

void reply_abort(struct exchange *exchange)
{
    if (exchange->client)
        client_abort(exchange->client);
    exchange->client = NULL;
}
