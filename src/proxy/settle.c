#include "base/clock.h"
#include "base/memo.h"
#include "base/metrics.h"
#include "claims/amend.h"
#include "proxy/exchange.h"

#include <sys/param.h>

enum {
    QUESTION_INTERVAL_MS = 1000
};

MEMO(lately_asked);

/* An amendment, and the way back to its exchange. */
struct verdict_amendment {
    struct amendment amendment;
    struct exchange *exchange;
};

static struct exchange *exchange_of(struct amendment *amendment)
{
    return CONTAINER_OF(amendment, struct verdict_amendment, amendment)->exchange;
}

static void claim_again(struct exchange *exchange)
{
    question_free(&exchange->question);
    if (exchange->client)
        claim_begin(exchange);
    else
        exchange_end(exchange);
}

static bool is_still_wanted(struct amendment *amendment, const struct record *)
{
    return exchange_of(amendment)->step != STEP_DONE;
}

static void on_amended(struct amendment *amendment, enum amend_result result, const char *why)
{
    struct exchange *exchange = exchange_of(amendment);
    exchange->settle.amendment = nullptr;
    if (exchange->step == STEP_DONE)
        return;
    if (result == AMEND_APPLIED)
        report_verdict(exchange, amendment->settlement);
    else if (result == AMEND_BAD_RESPONSE)
        report_cause(exchange, why);
    claim_again(exchange);
}

static void apply_verdict(struct exchange *exchange, enum settlement settlement)
{
    struct settle *settle = &exchange->settle;
    const struct question *question = &exchange->question;
    const struct twins *twins = &exchange->claims;
    enum place here = twins->found_in, there = place_other(here);
    bool has_two_stores = twins->claims[here] != twins->claims[there];
    struct verdict_amendment *own = arena_alloc(&exchange->arena, sizeof *own);
    own->exchange = exchange;
    own->amendment = (struct amendment){
        .id = twins->identities[here]->id,
        .settlement = settlement,
        .secrets = &exchange->route->identity.secrets,
        .attempt = &settle->attempt,
        .caller_key = &settle->caller_key,
        .other_session = has_two_stores ? claims_session(twins->claims[there]) : nullptr,
        .twin_identity = twins->identities[there],
        .policy = exchange->policy,
        .response = question->response,
        .body = buffer_slice(&question->body),
        .lacks_body = question->too_large,
        .prepare = is_still_wanted,
        .on_done = on_amended};
    settle->amendment = &own->amendment;
    amend_start(settle->amendment, claims_session(twins->claims[here]));
}

static void on_answer(struct exchange *exchange, const char *failure)
{
    struct error error;
    enum settlement settlement = SETTLEMENT_UNKNOWN;
    if (failure)
        error_set(&error, "%s", failure);
    else
        settlement =
            settle_read_verdict(&exchange->question.response, &exchange->settle.attempt, &error);

    if (settlement != SETTLEMENT_UNKNOWN) {
        metric_add(settlement == SETTLEMENT_KEEP ? METRIC_SETTLE_KEEP : METRIC_SETTLE_RELEASE, 1);
        exchange->report.verdict = settlement == SETTLEMENT_KEEP ? "keep" : "release";
        apply_verdict(exchange, settlement);
        return;
    }
    metric_add(METRIC_SETTLE_NONE, 1);
    exchange->report.verdict = "none";
    error_set(&error, "settle_url gave no verdict: %s", error.text);
    report_cause(exchange, error.text);
    claim_again(exchange);
}

static bool is_turn_to_ask(const struct store_id *id)
{
    uint8_t key[MEMO_DIGEST_SIZE] = {};
    memcpy(key, id, sizeof *id);
    return memo_add(&lately_asked, key, key, QUESTION_INTERVAL_MS);
}

bool settle_begin(struct exchange *exchange, const struct finding *finding)
{
    const struct record *record = &finding->record;
    if (exchange->settle.has_asked || !exchange->client || !is_turn_to_ask(&record->id))
        return false;
    exchange_move(exchange, STEP_SETTLE);
    exchange->settle = (struct settle){
        .has_asked = true, .attempt = record->attempt, .caller_key = finding->caller_key};
    exchange->report.outcome = OUTCOME_UNKNOWN; /* should its client leave */

    char digits[TEXT_NUMBER_SIZE];
    int64_t age_s = MAX(clock_wall_ms() - record->created_ms, 0) / 1000;
    struct header lines[] = {
        {.name = SLICE("Idempotency-Attempt"),
         .value = token_text(&record->attempt, &exchange->arena)},
        {.name = SLICE("Idempotency-Attempt-Age"), .value = text_number((uint64_t)age_s, digits)}};
    question_ask(exchange, &(struct question_plan){
                               .url = &exchange->route->settle_url,
                               .method = SLICE("POST"),
                               .own_lines = {lines, COUNT_OF(lines), COUNT_OF(lines)},
                               .largest_body = (size_t)exchange->policy->max_stored_response,
                               .on_done = on_answer});
    return true;
}

/* An amendment refers to the exchange, and has the store's deadline. */
void settle_give_up(struct exchange *exchange)
{
    if (!exchange->settle.amendment)
        exchange_end(exchange);
}
