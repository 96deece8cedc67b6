#include "base/clock.h"
#include "proxy/exchange.h"
#include "proxy/refusal.h"
#include "proxy/reply.h"

void record_begin(struct exchange *exchange)
{
    struct run *run = &exchange->run;
    const struct observation *observation = exchange->observation;
    exchange_move(exchange, STEP_RECORD);
    /* A shadow's is empty, but there: without one, a record says that it was too large. */
    struct stored_response stored = {};
    if (!observation)
        stored = decide_stored_response(exchange->policy, &run->response, buffer_slice(&run->body),
                                        &exchange->arena);
    if (seal_needs_pieces(&stored)) {
        exchange->recording.body = shared_body_new(&run->body, &run->hold);
        stored.body = buffer_slice(&exchange->recording.body->bytes);
    }
    twins_settle(&exchange->claims,
                 &(struct attempt_result){.settlement = run->judgement.settlement,
                                          .status = run->response.status,
                                          .in_doubt = run->judgement.in_doubt,
                                          .answered_ms = observation ? observation->answered_ms
                                                                     : clock_wall_ms(),
                                          .response = run->too_large ? nullptr : &stored},
                 exchange->recording.body);
}

static void deliver_response(struct exchange *exchange, enum claim_event event)
{
    struct run *run = &exchange->run;
    if (event == CLAIM_SUPERSEDED)
        exchange->report.outcome = OUTCOME_STALE;
    else if (event == CLAIM_SETTLEMENT_DELAYED && run->judgement.settlement != SETTLEMENT_UNKNOWN)
        exchange->report.outcome = OUTCOME_COMPLETE_ERROR;
    else
        exchange->report.outcome = outcome_of_settlement(run->judgement.settlement);

    if (run->is_relayed) {
        if (run->response.length != LENGTH_UNKNOWN)
            reply_relay(exchange, (struct slice){&run->last_byte, 1});
        reply_end(exchange, &run->response.trailers);
    } else if (!exchange->recording.body) {
        reply_whole(exchange, &run->response, buffer_slice(&run->body));
    } else {
        send_begin(exchange, &run->response, shared_body_retain(exchange->recording.body));
        return;
    }
    exchange_end(exchange);
}

void record_refuse(struct exchange *exchange)
{
    const struct run *run = &exchange->run;
    if (exchange->observation && exchange->observation->has_timed_out) {
        refusal_send(exchange, REFUSAL_TIMEOUT);
    } else if (run->end == RUN_BROKEN) {
        if (run->is_relayed)
            reply_abort(exchange);
        refusal_send(exchange, exchange->policy->can_settle ? REFUSAL_UNSETTLED : REFUSAL_CUT_OFF);
    } else {
        refusal_send(exchange,
                     run->end == RUN_NO_CONNECTION ? REFUSAL_NO_CONNECTION : REFUSAL_UNREACHABLE);
    }
    exchange_end(exchange);
}

void record_on_settled(struct exchange *exchange, enum claim_event event)
{
    if (!exchange->observation)
        report_settlement(exchange);
    if (exchange->run.end == RUN_ANSWERED)
        deliver_response(exchange, event);
    else
        record_refuse(exchange);
}

void recording_free(struct recording *recording)
{
    shared_body_release(recording->body);
}
