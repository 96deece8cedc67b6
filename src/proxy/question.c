#include "proxy/forward.h"
#include "proxy/login.h"

static const char no_room[] = "max_buffered has no room for its answer";

/* Lines about the request's body, conditions and ranges; those that the question sets itself; and
 * those by which a client could turn it into another question. */
static bool is_left_out(const struct header *line)
{
    static const struct slice patterns[] = {SLICE_INIT("content*"),
                                            SLICE_INIT("digest"),
                                            SLICE_INIT("repr-digest"),
                                            SLICE_INIT("if-*"),
                                            SLICE_INIT("range"),
                                            SLICE_INIT("x*forwarded*method"),
                                            SLICE_INIT("x*forwarded*uri"),
                                            SLICE_INIT("x*method*override"),
                                            SLICE_INIT("x*http*method"),
                                            SLICE_INIT("x*original*ur*"),
                                            SLICE_INIT("x*original*method"),
                                            SLICE_INIT("x*rewrite*url")};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (slice_matches(line->name, patterns[i]))
            return true;
    return false;
}

static bool is_accept_encoding(const struct header *line)
{
    return line->kind == HEADER_ACCEPT_ENCODING;
}

static void finish(struct exchange *exchange, const char *failure)
{
    timer_stop(&exchange->timer);
    exchange_abort_upstream(exchange);
    exchange->question.on_done(exchange, failure);
}

static void on_interim(void *, struct response *)
{
}

static void on_head(void *owner, struct response *response, bool)
{
    struct exchange *exchange = owner;
    if (exchange_hold_response_head(exchange, response))
        exchange->question.response = response_copy(response, &exchange->arena);
    else
        finish(exchange, no_room);
}

static void on_data(void *owner, struct slice piece)
{
    struct exchange *exchange = owner;
    struct question *question = &exchange->question;
    size_t size = question->body.size + piece.size;
    if (size > question->largest_body) {
        question_free(question);
        question->too_large = true;
        finish(exchange, nullptr);
    } else if (exchange->observation || budget_request(&question->hold, size)) {
        buffer_add(&question->body, piece);
    } else {
        finish(exchange, no_room);
    }
}

static void on_end(void *owner, const struct headers *trailers)
{
    struct exchange *exchange = owner;
    exchange->question.response.trailers = trailers_copy(trailers, &exchange->arena);
    exchange->upstream = nullptr;
    finish(exchange, nullptr);
}

static void on_failure(void *owner, const struct stream_failure *failure)
{
    struct exchange *exchange = owner;
    exchange->upstream = nullptr;
    finish(exchange, failure->detail);
}

static void on_silence(void *exchange)
{
    finish(exchange, "it did not answer within ask_timeout");
}

static void on_deadline(struct timer *timer)
{
    on_silence(CONTAINER_OF(timer, struct exchange, timer));
}

void question_ask(struct exchange *exchange, const struct question_plan *plan)
{
    static const struct stream_events events = {.on_interim = on_interim,
                                                .on_head = on_head,
                                                .on_data = on_data,
                                                .on_silence = on_silence,
                                                .on_end = on_end,
                                                .on_failure = on_failure};
    const struct request *request = &exchange->request;
    const struct question_url *url = plan->url;
    question_free(&exchange->question);
    exchange->question =
        (struct question){.on_done = plan->on_done, .largest_body = plan->largest_body};

    struct arena arena = {};
    struct headers headers = forward_headers(exchange, &arena);
    headers_remove_if(&headers, is_left_out);
    if (plan->reads_body)
        headers_remove_if(&headers, is_accept_encoding);
    headers_add(&headers, &arena, SLICE("X-Forwarded-Method"), request->method);
    headers_add(&headers, &arena, SLICE("X-Forwarded-Uri"), request_origin_form(request, &arena));
    for (size_t i = 0; i < plan->own_lines.count; i++)
        headers_append(&headers, &arena, plan->own_lines.lines[i]);

    /* Asking twice does no harm. */
    struct upstream_request message = {.method = plan->method,
                                       .target = url->target,
                                       .authority =
                                           url->endpoint ? url->authority : request->authority,
                                       .headers = headers,
                                       .has_body = !method_is_safe(plan->method),
                                       .may_resend = true,
                                       .logs_in = login_applies(request),
                                       .timeout_ms = exchange->route->ask_timeout_ms};
    exchange->upstream =
        upstream_open(exchange->generation->pools[url->upstream], &message, &events, exchange);
    exchange_set_timer(exchange, exchange->route->ask_timeout_ms, on_deadline);
    arena_free(&arena);
}

void question_free(struct question *question)
{
    buffer_free(&question->body);
    budget_set(&question->hold, 0);
}
