#include "base/clock.h"
#include "base/random.h"
#include "engine/settle.h"
#include "proxy/advice.h"
#include "proxy/exchange.h"
#include "proxy/refusal.h"

static void refuse_other_caller(struct exchange *exchange, const struct record *record)
{
    struct caller_differences differences;
    identity_find_differences(exchange->claims.identities[exchange->claims.found_in],
                              &record->digests, &differences, &exchange->arena);
    if (!exchange->observation)
        advice_on_differences(&differences);
    exchange->report.differs = differences.names;
    refuse_caller(exchange, &differences);
}

static void answer_retry(struct exchange *exchange, enum verdict verdict,
                         const struct finding *finding)
{
    static const enum refusal refusals[] = {
        [VERDICT_IN_PROGRESS] = REFUSAL_IN_PROGRESS,
        [VERDICT_OUTCOME_UNKNOWN] = REFUSAL_STILL_UNKNOWN,
        [VERDICT_REQUEST_MISMATCH] = REFUSAL_REQUEST_MISMATCH,
        [VERDICT_UNREADABLE] = REFUSAL_UNREADABLE,
        [VERDICT_SECRET_MISSING] = REFUSAL_SECRET_MISSING,
        [VERDICT_UNCONFIRMED] = REFUSAL_STORE_DOWN,
    };
    if (finding->has_record)
        report_attempt(exchange, &finding->record.attempt);
    bool may_ask = exchange->policy->can_settle && settle_may_ask(verdict, finding);
    if (may_ask && settle_begin(exchange, finding))
        return;
    exchange->report.may_settle = may_ask;
    if (may_ask && verdict == VERDICT_OUTCOME_UNKNOWN)
        refuse(exchange, REFUSAL_UNSETTLED);
    else if (verdict == VERDICT_REPLAY || verdict == VERDICT_NOT_STORED)
        replay_begin(exchange, finding);
    else if (verdict == VERDICT_CALLER_MISMATCH)
        refuse_other_caller(exchange, &finding->record);
    else
        refuse(exchange, refusals[verdict]);
}

static void handle_store_failure(struct exchange *exchange)
{
    /* Once a record was seen, a failing store is no licence to pass the request on. */
    if (exchange->policy->pass_on_store_error && !exchange->claiming.has_met_record) {
        exchange->mode = MODE_BYPASS;
        pass_begin(exchange);
    } else {
        refuse(exchange, REFUSAL_STORE_DOWN);
    }
}

/* A look by a large body's bytes is good only for a final response. */
static bool needs_reading(const struct exchange *exchange, const struct claim_step *step)
{
    bool is_lost = step->event == CLAIM_LOST;
    if (!exchange->identify.identity.is_partial)
        return is_lost && step->verdict == VERDICT_UNDECIDED;
    return step->event != CLAIM_STORE_FAILED &&
           (!is_lost || step->verdict != VERDICT_REPLAY || step->finding.record.in_doubt);
}

static void on_claim_event(void *owner, const struct claim_step *step)
{
    struct exchange *exchange = owner;
    exchange->claiming.has_met_record |= step->event == CLAIM_LOST;
    identify_note_result(exchange, step);
    if (needs_reading(exchange, step))
        identify_begin(exchange);
    else if (step->event == CLAIM_WON)
        run_begin(exchange);
    else if (step->event == CLAIM_LOST)
        answer_retry(exchange, step->verdict, &step->finding);
    else if (step->event != CLAIM_STORE_FAILED)
        record_on_settled(exchange, step->event);
    else
        handle_store_failure(exchange);
}

/* A duplicate that waits for nobody could only run in vain, should the first be released. */
void claim_on_client_gone(struct exchange *exchange)
{
    if (!twins_stop_waiting(&exchange->claims))
        return;
    exchange->report.outcome = OUTCOME_CONFLICT;
    exchange_end(exchange);
}

void claim_begin(struct exchange *exchange)
{
    exchange_move(exchange, STEP_CLAIM);
    /* An earlier claim's release may yet be repeated, and must not hit this one. */
    if (exchange->claims.phase == TWINS_FREEING)
        random_fill(exchange->attempt.bytes, TOKEN_SIZE);
    twins_free(&exchange->claims);
    exchange->report.may_settle = exchange->policy->can_settle;
    struct claim_request request = {
        .identity = &exchange->identify.identity,
        .policy = exchange->policy,
        .attempt = exchange->attempt,
        .only_looks = exchange->identify.identity.is_partial,
        .created_ms = clock_wall_ms(),
        .method = exchange->request.method,
        .path = exchange->request.path,
        .request_id = exchange->request_id,
        .upstream_deadline_ms =
            exchange->route->timeout_ms + exchange_upstream(exchange)->late_timeout_ms,
    };
    const struct identify *identify = &exchange->identify;
    exchange->claims = (struct twins){
        .claims = {exchange->exchanges->claims, exchange->exchanges->previous_claims},
        .identities = {&identify->identity,
                       identify->previous ? identify->previous : &identify->identity},
        .on_event = on_claim_event,
        .owner = exchange};
    twins_start(&exchange->claims, &request);
    if (!exchange->client && !exchange->observation)
        claim_on_client_gone(exchange);
}
