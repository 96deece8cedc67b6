#include "claims/twins.h"

#include "base/log.h"

#include <stdatomic.h>

struct twins_move {
    struct claim_request request;
    bool never_waits;
    struct claim_step step; /* what the request will hear, unless the other place knows better */
    struct buffer value;    /* of its finding */
};

static void on_previous_event(void *owner, const struct claim_step *step);
static void on_current_event(void *owner, const struct claim_step *step);

static void start_claim(struct twins *twins, enum place place, enum twins_phase phase)
{
    enum place other = place_other(place);
    struct claim_request request = twins->move->request;
    request.identity = twins->identities[place];
    request.only_looks = phase == TWINS_LOOKING;
    request.twin = (struct twin){.exists = true,
                                 .is_current = other == PLACE_CURRENT,
                                 .is_in_other_store = twins->claims[place] != twins->claims[other],
                                 .id = twins->identities[other]->id};
    twins->phase = phase;
    twins->held[place] =
        claim_start(twins->claims[place], &request,
                    place == PLACE_CURRENT ? on_current_event : on_previous_event, twins);
    if (twins->move->never_waits)
        claim_stop_waiting(twins->held[place]);
}

static void keep_step(struct twins *twins, enum place place, const struct claim_step *step)
{
    struct twins_move *move = twins->move;
    twins->found_in = place;
    move->step = *step;
    move->step.finding.has_record &= step->event == CLAIM_LOST;
    if (move->step.finding.has_record)
        finding_copy(&move->step.finding, &move->value);
}

static void announce(struct twins *twins, enum place place, const struct claim_step *step)
{
    twins->found_in = place;
    twins->on_event(twins->owner, step);
}

static void announce_kept(struct twins *twins)
{
    announce(twins, twins->found_in, &twins->move->step);
}

/* Of what two places say to a retry, the higher counts. */
enum rank {
    RANK_NOTHING,
    RANK_MISMATCH, /* under a wider scope, the record may be another request's */
    RANK_UNKNOWN,
    RANK_IN_DOUBT,
    RANK_FAILURE,
    RANK_RUNNING,
    RANK_FINAL
};

static enum rank rank_of(const struct claim_step *step)
{
    if (step->event != CLAIM_LOST)
        return step->event == CLAIM_STORE_FAILED ? RANK_FAILURE : RANK_NOTHING;
    switch (step->verdict) {
    case VERDICT_REPLAY:
    case VERDICT_NOT_STORED:
        return step->finding.record.in_doubt ? RANK_IN_DOUBT : RANK_FINAL;
    case VERDICT_IN_PROGRESS:
        return RANK_RUNNING;
    case VERDICT_OUTCOME_UNKNOWN:
        return RANK_UNKNOWN;
    case VERDICT_CALLER_MISMATCH:
    case VERDICT_REQUEST_MISMATCH:
        return RANK_MISMATCH;
    default:
        return RANK_FAILURE;
    }
}

static void on_looked(struct twins *twins, const struct claim_step *step)
{
    struct claim_step *kept = &twins->move->step;
    bool has_met_record = kept->event == CLAIM_LOST || step->event == CLAIM_LOST;
    if (rank_of(step) > rank_of(kept))
        keep_step(twins, PLACE_CURRENT, step);
    /* Once a record was seen, a failing store is no licence to pass the request on. */
    if (kept->event == CLAIM_STORE_FAILED && has_met_record)
        *kept = (struct claim_step){.event = CLAIM_LOST, .verdict = VERDICT_UNCONFIRMED};
    announce_kept(twins);
}

static void free_previous(struct twins *twins, const struct claim_step *step)
{
    keep_step(twins, PLACE_CURRENT, step);
    twins->phase = TWINS_FREEING;
    claim_settle(twins->held[PLACE_PREVIOUS],
                 &(struct attempt_result){.settlement = SETTLEMENT_RELEASE}, nullptr);
}

/* Two URLs can lead to one store. */
static bool met_own_claim(const struct twins *twins, const struct claim_step *step)
{
    static atomic_bool warned;
    if (step->event != CLAIM_LOST || !step->finding.has_record ||
        !token_equal(&step->finding.record.attempt, &twins->move->request.attempt))
        return false;
    if (!atomic_exchange(&warned, true))
        log_warn("previous_url leads to the same records as url; remove it");
    return true;
}

/* The request hears of the worse of the two settlements. */
static void on_settled(struct twins *twins, const struct claim_step *step)
{
    struct claim_step *kept = &twins->move->step;
    if (kept->event != CLAIM_SUPERSEDED && step->event != CLAIM_SETTLED)
        kept->event = step->event;
    if (!twins->held[PLACE_CURRENT] && !twins->held[PLACE_PREVIOUS])
        announce_kept(twins);
}

static void on_previous_event(void *owner, const struct claim_step *step)
{
    struct twins *twins = owner;
    if (step->event == CLAIM_WON) {
        start_claim(twins, PLACE_CURRENT, TWINS_CLAIMING_CURRENT);
        return;
    }
    twins->held[PLACE_PREVIOUS] = nullptr;
    if (twins->phase == TWINS_HOLDING) {
        on_settled(twins, step);
    } else if (twins->phase == TWINS_FREEING) {
        announce_kept(twins);
    } else if (rank_of(step) == RANK_FINAL) {
        announce(twins, PLACE_PREVIOUS, step);
    } else {
        keep_step(twins, PLACE_PREVIOUS, step);
        start_claim(twins, PLACE_CURRENT, TWINS_LOOKING);
    }
}

static void on_current_event(void *owner, const struct claim_step *step)
{
    struct twins *twins = owner;
    if (step->event != CLAIM_WON)
        twins->held[PLACE_CURRENT] = nullptr;
    if (twins->phase == TWINS_SINGLE) {
        announce(twins, PLACE_CURRENT, step);
    } else if (twins->phase == TWINS_HOLDING) {
        on_settled(twins, step);
    } else if (twins->phase == TWINS_LOOKING) {
        on_looked(twins, step);
    } else if (step->event == CLAIM_WON || met_own_claim(twins, step)) {
        twins->phase = TWINS_HOLDING;
        twins->move->step = (struct claim_step){.event = CLAIM_SETTLED};
        announce(twins, PLACE_CURRENT, &(struct claim_step){.event = CLAIM_WON});
    } else {
        free_previous(twins, step);
    }
}

void twins_start(struct twins *twins, const struct claim_request *request)
{
    const struct identity *const *identities = twins->identities;
    if (twins->claims[PLACE_CURRENT] == twins->claims[PLACE_PREVIOUS] &&
        store_id_equal(&identities[PLACE_CURRENT]->id, &identities[PLACE_PREVIOUS]->id)) {
        twins->phase = TWINS_SINGLE;
        twins->held[PLACE_CURRENT] =
            claim_start(twins->claims[PLACE_CURRENT], request, on_current_event, twins);
        return;
    }
    twins->move = memory_zeroed(sizeof *twins->move);
    twins->move->request = *request;
    start_claim(twins, PLACE_PREVIOUS, TWINS_CLAIMING_PREVIOUS);
}

bool twins_stop_waiting(struct twins *twins)
{
    if (twins->phase == TWINS_SINGLE)
        return claim_stop_waiting(twins->held[PLACE_CURRENT]);
    twins->move->never_waits = true;
    if (twins->phase == TWINS_CLAIMING_PREVIOUS)
        return claim_stop_waiting(twins->held[PLACE_PREVIOUS]);
    if (twins->phase == TWINS_CLAIMING_CURRENT && claim_stop_waiting(twins->held[PLACE_CURRENT])) {
        twins->held[PLACE_CURRENT] = nullptr;
        free_previous(twins,
                      &(struct claim_step){.event = CLAIM_LOST, .verdict = VERDICT_IN_PROGRESS});
    }
    return false;
}

void twins_settle(struct twins *twins, const struct attempt_result *result,
                  struct shared_body *body)
{
    for (enum place place = 0; place < PLACE_COUNT; place++)
        if (twins->held[place])
            claim_settle(twins->held[place], result, body);
}

void twins_free(struct twins *twins)
{
    if (twins->move)
        buffer_free(&twins->move->value);
    free(twins->move);
}
