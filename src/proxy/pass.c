#include "proxy/exchange.h"
#include "proxy/forward.h"
#include "proxy/refusal.h"
#include "proxy/reply.h"

void pass_on_data(struct exchange *exchange, struct slice piece)
{
    stream_write(exchange->upstream, piece);
    if (stream_is_congested(exchange->upstream))
        stream_pause(exchange->client);
    shadow_on_request_data(exchange, piece);
}

void pass_on_end(struct exchange *exchange, const struct headers *trailers)
{
    if (forward_streams_body(exchange))
        stream_end(exchange->upstream, trailers);
    shadow_on_request_end(exchange, trailers);
}

void pass_on_client_gone(struct exchange *exchange)
{
    /* A request that was meant to be guarded is not cut off while it runs. */
    if (exchange->mode != MODE_BYPASS || exchange->pass.has_head)
        exchange_end(exchange);
}

static void on_drained(void *owner)
{
    struct exchange *exchange = owner;
    if (exchange->client)
        stream_resume(exchange->client);
}

static void on_head(void *owner, struct response *response, bool has_body)
{
    struct exchange *exchange = owner;
    shadow_on_response_head(exchange, response, has_body);
    exchange->pass.has_head = true;
    reply_start(exchange, response);
    if (!exchange->client)
        exchange_end(exchange);
}

static void on_data(void *exchange, struct slice piece)
{
    shadow_on_response_data(exchange, piece.size);
    reply_relay(exchange, piece);
}

static void on_end(void *owner, const struct headers *trailers)
{
    struct exchange *exchange = owner;
    struct headers forwarded = trailers_copy(trailers, &exchange->arena);
    exchange->upstream = nullptr;
    shadow_on_response_end(exchange, &forwarded);
    reply_end(exchange, &forwarded);
    exchange_end(exchange);
}

static void fail(struct exchange *exchange, enum refusal refusal, const char *cause)
{
    report_cause(exchange, cause);
    if (exchange->pass.has_head)
        reply_abort(exchange);
    else
        refusal_send(exchange, refusal);
    exchange_end(exchange);
}

/* A gRPC call may rest for as long as its client likes, and has a deadline of its own. */
static void on_silence(void *owner)
{
    struct exchange *exchange = owner;
    if (exchange->is_grpc)
        return;
    shadow_on_timeout(exchange);
    fail(exchange, REFUSAL_UNGUARDED_TIMEOUT, "the upstream was silent for its timeout");
}

static void on_failure(void *owner, const struct stream_failure *failure)
{
    struct exchange *exchange = owner;
    enum refusal refusal =
        failure->error == STREAM_NO_CONNECTION ? REFUSAL_NO_CONNECTION : REFUSAL_UNREACHABLE;
    exchange->upstream = nullptr;
    if (!stream_error_proves_unsent(failure->error)) {
        log_warn("request %.*s got no whole answer: %s", SLICE_ARGS(report_short_id(exchange)),
                 failure->detail);
        refusal = REFUSAL_UNGUARDED_CUT_OFF;
    }
    shadow_on_failure(exchange, run_end_of(failure->error));
    fail(exchange, refusal, failure->detail);
}

static void on_upgrade(void *owner, struct response *response, struct conn *conn)
{
    struct exchange *exchange = owner;
    exchange->upstream = nullptr;
    reply_upgrade(exchange, response, conn);
    exchange_end(exchange);
}

void pass_begin(struct exchange *exchange)
{
    static const struct stream_events events = {.on_interim = reply_interim,
                                                .on_head = on_head,
                                                .on_data = on_data,
                                                .on_silence = on_silence,
                                                .on_end = on_end,
                                                .on_failure = on_failure,
                                                .on_drained = on_drained,
                                                .on_upgrade = on_upgrade};
    exchange_move(exchange, STEP_PASS);
    exchange->report.outcome = exchange->mode == MODE_BYPASS ? OUTCOME_BYPASSED : OUTCOME_PASSED;

    if (exchange->abandoned.is_given_up || exchange->observation) {
        exchange_end(exchange);
        return;
    }
    if (!exchange->upload.is_whole) {
        if (!exchange_hold_request_head(exchange))
            return;
        exchange->client->may_idle = exchange->is_grpc;
        exchange_accept_client(exchange);
    }
    forward_request(exchange, &events);
}
