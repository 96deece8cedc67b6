#include "engine/status_rules.h"
#include "proxy/exchange.h"
#include "proxy/forward.h"
#include "proxy/refusal.h"
#include "proxy/reply.h"

#include <sys/param.h>

enum {
    /* A response without a length that is still open this long after its head is a stream. */
    STREAM_AFTER_MS = 500
};

enum run_end run_end_of(enum stream_error error)
{
    if (!stream_error_proves_unsent(error))
        return RUN_BROKEN;
    return error == STREAM_NO_CONNECTION ? RUN_NO_CONNECTION : RUN_UNREACHABLE;
}

void run_finish(struct exchange *exchange, enum run_end end)
{
    struct run *run = &exchange->run;
    run->end = end;
    if (end != RUN_ANSWERED)
        run->judgement = (struct judgement){.settlement = end == RUN_BROKEN ? SETTLEMENT_UNKNOWN
                                                                            : SETTLEMENT_RELEASE};
    exchange_abort_upstream(exchange);
    room_stop(&run->room);
    upload_free(&exchange->upload);
    record_begin(exchange);
}

void run_give_up(struct exchange *exchange)
{
    run_finish(exchange, RUN_BROKEN);
}

void run_resume(struct exchange *exchange)
{
    if (!exchange->run.room.waiting_since_ms &&
        !(exchange->client && stream_is_congested(exchange->client)))
        stream_resume(exchange->upstream);
}

static void start_relaying(struct exchange *exchange, const struct response *head)
{
    struct run *run = &exchange->run;
    if (run->is_relayed)
        return;
    run->is_relayed = true;
    exchange->report.outcome = outcome_of_settlement(run->judgement.settlement);
    /* A copy, so that the proxy's own lines stay out of what may yet be recorded. */
    struct arena arena = {};
    struct response response = *head;
    response.headers = headers_copy(&head->headers, &arena);
    reply_start(exchange, &response);
    arena_free(&arena);
    reply_relay(exchange, buffer_slice(&run->body));
}

static void on_still_open(struct timer *timer)
{
    struct exchange *exchange = CONTAINER_OF(timer, struct exchange, timer);
    if (exchange->client)
        start_relaying(exchange, &exchange->run.response);
}

static void give_up_storing(struct exchange *exchange, const struct response *head)
{
    start_relaying(exchange, head);
    exchange->run.too_large = true;
    room_stop(&exchange->run.room);
    run_free(&exchange->run);
}

static void do_without_room(struct exchange *exchange, const struct response *head)
{
    if (exchange->run.judgement.settlement == SETTLEMENT_KEEP)
        log_warn("request %.*s: max_buffered has no room for the answer, so its retries get 410",
                 SLICE_ARGS(report_short_id(exchange)));
    give_up_storing(exchange, head);
}

static void on_waited_for_room(struct exchange *exchange, bool has_room)
{
    if (!has_room)
        do_without_room(exchange, &exchange->run.response);
    run_resume(exchange);
}

/* For all that is known of the body's size. */
static void make_room(struct exchange *exchange)
{
    struct run *run = &exchange->run;
    if (MAX(run->response.length, run->body_size) > exchange->policy->max_stored_response) {
        give_up_storing(exchange, &run->response);
        return;
    }
    enum room_status status = room_find(exchange, on_waited_for_room);
    if (status == ROOM_AWAITED)
        stream_pause(exchange->upstream);
    else if (status == ROOM_REFUSED)
        do_without_room(exchange, &run->response);
}

static bool says_it_is_a_stream(const struct headers *headers)
{
    static const struct slice types[] = {
        SLICE_INIT("text/event-stream"), SLICE_INIT("application/x-ndjson"),
        SLICE_INIT("application/jsonl"), SLICE_INIT("application/json-seq")};
    struct slice type = headers_media_type(headers);
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (slice_equal_nocase(type, types[i]))
            return true;
    for (size_t i = 0; i < headers->count; i++)
        if (slice_equal_nocase(headers->lines[i].name, SLICE("X-Accel-Buffering")))
            return slice_equal_nocase(headers->lines[i].value, SLICE("no"));
    return false;
}

static void on_head(void *owner, struct response *response, bool has_body)
{
    struct exchange *exchange = owner;
    struct run *run = &exchange->run;
    run->judgement = judge_response(exchange->policy, &exchange->request, response);
    /* Without a body, the head is the whole response and must wait for the record. */
    if (!exchange_hold_response_head(exchange, response) && has_body) {
        run->response = (struct response){.status = response->status, .length = response->length};
        do_without_room(exchange, response);
        return;
    }
    run->response = response_copy(response, &exchange->arena);
    if (!has_body)
        return;

    make_room(exchange);
    if (says_it_is_a_stream(&response->headers))
        start_relaying(exchange, response);
    else if (response->length == LENGTH_UNKNOWN && !exchange->is_grpc)
        exchange_set_timer(exchange, STREAM_AFTER_MS, on_still_open);
}

static void on_data(void *owner, struct slice piece)
{
    struct exchange *exchange = owner;
    struct run *run = &exchange->run;
    /* A gRPC client that has a head retries no more, so that waits for the first message. */
    if (exchange->is_grpc && !run->body_size)
        exchange_set_timer(exchange, STREAM_AFTER_MS, on_still_open);
    run->body_size += (int64_t)piece.size;
    if (!run->too_large)
        make_room(exchange);
    if (!run->too_large) {
        if (run->response.length > 0 && !run->room.waiting_since_ms)
            buffer_presize(&run->body, (size_t)run->response.length);
        buffer_add(&run->body, piece);
    }
    if (!run->is_relayed)
        return;
    if (run->body_size == run->response.length)
        run->last_byte = piece.data[--piece.size];
    reply_relay(exchange, piece);
}

static void on_silence(void *owner)
{
    struct exchange *exchange = owner;
    log_debug("request %.*s: the upstream is silent", SLICE_ARGS(report_short_id(exchange)));
    if (!exchange->client)
        return;
    report_cause(exchange, "the upstream was silent for its timeout");
    exchange->report.outcome = OUTCOME_UNKNOWN;
    if (exchange->run.is_relayed)
        reply_abort(exchange);
    else
        refusal_send(exchange, REFUSAL_TIMEOUT);
    report_exchange(exchange);
    run_resume(exchange);
    abandoned_add(exchange, exchange_upstream(exchange)->late_timeout_ms); /* `timeout` is spent */
}

static void on_end(void *owner, const struct headers *trailers)
{
    struct exchange *exchange = owner;
    struct run *run = &exchange->run;
    run->response.trailers = trailers_copy(trailers, &exchange->arena);
    if (exchange->is_grpc)
        run->judgement = judge_grpc_response(exchange->policy, &exchange->request, &run->response,
                                             run->body_size > 0);
    exchange->upstream = nullptr;
    run_finish(exchange, RUN_ANSWERED);
}

static void on_failure(void *owner, const struct stream_failure *failure)
{
    struct exchange *exchange = owner;
    exchange->upstream = nullptr;
    report_cause(exchange, failure->detail);
    run_finish(exchange, run_end_of(failure->error));
}

void run_begin(struct exchange *exchange)
{
    static const struct stream_events events = {.on_interim = reply_interim,
                                                .on_head = on_head,
                                                .on_data = on_data,
                                                .on_silence = on_silence,
                                                .on_end = on_end,
                                                .on_failure = on_failure};
    exchange_move(exchange, STEP_RUN);
    exchange->report.outcome = OUTCOME_UNKNOWN; /* should the daemon stop first */
    if (exchange->observation)
        shadow_run(exchange);
    else if (exchange->abandoned.is_given_up)
        run_finish(exchange, RUN_NO_CONNECTION);
    else
        forward_request(exchange, &events);
}

void run_free(struct run *run)
{
    buffer_free(&run->body);
    budget_set(&run->hold, 0);
}
