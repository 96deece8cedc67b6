#include "engine/claim_state.h"

#include "base/invariant.h"
#include "engine/settle.h"

#include <sys/param.h>

enum {
    RENEWALS_PER_LEASE = 3,
    FIRST_BACKOFF_MS = 25,
    LONGEST_RETRY_MS = 1000,
    LONGEST_SWEEP_MS = 10 * 1000,
    /* A response that fails this often is suspected, and three more failures, each followed by a
     * renewal that works, condemn it. That takes over two seconds. */
    FAILURES_TO_SUSPECT = 4,
    FAILURES_TO_CONDEMN = FAILURES_TO_SUSPECT + 3,
    /* A full disk may take a renewal in place and refuse even this. Such a result harms no other
     * key, so it keeps its response and waits for room. */
    SMALL_RESULT_SIZE = 4096,
    /* An observed request is answered before its result is recorded, so a prompt retry may find it
     * still running. */
    OBSERVED_RESULT_LAG_MS = 250,
    STRAY_WRITE_LIFE_MS = 15 * 60 * 1000 /* about as long as Linux retransmits */
};

void claim_state_init(struct claim_state *state, const struct claim_request *request,
                      int64_t now_ms)
{
    const struct identity *identity = request->identity;
    const struct policy *policy = request->policy;
    INVARIANT(!identity->is_partial || request->only_looks, "a claim lacks its fingerprint");
    int64_t wait_ms = policy->wait_ms + (policy->observes ? OBSERVED_RESULT_LAG_MS : 0);
    *state = (struct claim_state){.phase = request->only_looks ? CLAIM_INSPECTING : CLAIM_CLAIMING,
                                  .only_looks = request->only_looks,
                                  .is_previous = request->twin.is_current,
                                  .is_observed = policy->observes,
                                  .id = identity->id,
                                  .identity = identity,
                                  .caller_key = identity->caller_key,
                                  .may_ask = policy->can_settle,
                                  .lease_ms = policy->lease_ms,
                                  .processing_ttl_ms = policy->processing_ttl_ms,
                                  .ttl_ms = policy->ttl_ms,
                                  .wait_until_ms = request->only_looks ? 0 : now_ms + wait_ms};
    struct record running_record = {.id = identity->id,
                                    .token = request->attempt,
                                    .attempt = request->attempt,
                                    .state = RECORD_RUNNING,
                                    .digests = identity->digests,
                                    .twin = request->twin,
                                    .may_ask = policy->can_settle,
                                    .is_observed = policy->observes,
                                    .created_ms = request->created_ms,
                                    .method = request->method,
                                    .path = request->path,
                                    .request_id = request->request_id,
                                    .processing_ttl_ms = policy->processing_ttl_ms,
                                    .upstream_deadline_ms = request->upstream_deadline_ms};
    record_encode(&running_record, &state->running);
}

void claim_state_free(struct claim_state *state)
{
    buffer_free(&state->running);
    buffer_free(&state->settled);
}

/* How much longer the settlement matters. */
static int64_t life_left_ms(const struct claim_state *state, int64_t now_ms)
{
    int64_t life_ms =
        state->settlement == SETTLEMENT_UNKNOWN ? state->processing_ttl_ms : state->ttl_ms;
    if (state->settlement == SETTLEMENT_RELEASE && life_ms < STRAY_WRITE_LIFE_MS)
        life_ms = STRAY_WRITE_LIFE_MS;
    if (state->phase == CLAIM_SWEEPING)
        life_ms = STRAY_WRITE_LIFE_MS;
    return state->settled_at_ms + life_ms - now_ms;
}

/* The running record, as the start of its next revision. */
static void read_running(const struct claim_state *state, struct record *record)
{
    bool decoded = record_decode(record, &state->id, buffer_slice(&state->running));
    INVARIANT(decoded, "a claim cannot read its own record");
    record->revision++;
}

/* Each renewal differs, so that whoever saw the lease lapse cannot act after one. */
static void revise_running(struct claim_state *state)
{
    struct record record;
    struct buffer revised = {};
    read_running(state, &record);
    record_encode(&record, &revised);
    buffer_free(&state->running);
    state->running = revised;
}

/* The settled record must outrank the renewals that were made since. */
static void revise_settled(struct claim_state *state)
{
    struct record running, record;
    struct buffer revised = {};
    read_running(state, &running);
    bool decoded = record_decode(&record, &state->id, buffer_slice(&state->settled));
    INVARIANT(decoded, "a claim cannot read its own result");
    record.revision = running.revision;
    if (record.state == RECORD_DONE && !state->has_response)
        record.state = RECORD_DONE_NOT_STORED;
    record_encode(&record, &revised);
    buffer_free(&state->settled);
    state->settled = revised;
}

static bool awaits_pieces(const struct claim_state *state)
{
    return state->pieces == PIECES_WRITING || state->pieces == PIECES_PAUSED;
}

void claim_state_next(struct claim_state *state, int64_t now_ms, struct store_op *op)
{
    INVARIANT(state->phase != CLAIM_OVER, "a claim that is over has no next operation");
    if (state->phase == CLAIM_WAITING)
        state->phase = CLAIM_CLAIMING;
    bool was_renewing = state->renewing;
    state->renewing = state->phase == CLAIM_HOLDING || awaits_pieces(state) || state->is_probe_due;
    if (state->renewing)
        revise_running(state);
    else if (was_renewing && state->settled.size)
        revise_settled(state);
    struct slice running = buffer_slice(&state->running);
    op->id = state->id;
    op->value = running;
    op->ttl_ms = state->lease_ms + state->processing_ttl_ms;
    /* With the state in it, a renewal that arrives late cannot undo the result. */
    op->expected = slice_first(running, RECORD_STATE_PREFIX);
    op->or_absent = true;
    op->waits_for_recovery = state->phase == CLAIM_CLAIMING || state->phase == CLAIM_INSPECTING;

    if (state->phase == CLAIM_CLAIMING) {
        op->verb = STORE_INSERT;
    } else if (state->phase == CLAIM_INSPECTING) {
        op->verb = STORE_GET;
        /* A result is final wherever it is read, but this record may have one by now. A
         * partial identity has no use for anything else. */
        op->skips_lifetime = state->identity->is_partial;
        op->must_be_fresh = !state->identity->is_partial;
    } else if (state->renewing) {
        op->verb = STORE_SWAP;
    } else if (state->settlement == SETTLEMENT_RELEASE) {
        op->verb = STORE_DELETE;
    } else {
        int64_t left_ms = life_left_ms(state, now_ms);
        op->verb = STORE_SWAP;
        /* Without the state, a repeat overwrites its own first try and is acknowledged afresh. */
        op->expected = slice_first(running, RECORD_OWNER_PREFIX);
        op->value = buffer_slice(&state->settled);
        op->ttl_ms = left_ms > 0 ? left_ms : 1;
    }
}

static int64_t back_off(struct claim_state *state, int64_t longest_ms)
{
    int64_t delay_ms = (int64_t)FIRST_BACKOFF_MS << state->repeats;
    if (delay_ms >= longest_ms)
        return longest_ms;
    state->repeats++;
    return delay_ms;
}

static int64_t renewal_interval_ms(const struct claim_state *state)
{
    return state->lease_ms / RENEWALS_PER_LEASE + 1;
}

static bool is_failure(enum store_result result)
{
    return result == STORE_FAILED || result == STORE_UNKNOWN;
}

static void lose(struct claim_state *state, int64_t now_ms, struct claim_step *step)
{
    if (step->verdict == VERDICT_IN_PROGRESS && now_ms < state->wait_until_ms) {
        state->phase = CLAIM_WAITING;
        step->delay_ms = state->wait_until_ms - now_ms;
    } else {
        state->phase = CLAIM_OVER;
        step->event = CLAIM_LOST;
    }
}

static void on_claim_failed(struct claim_state *state, enum store_result result, int64_t now_ms,
                            struct claim_step *step)
{
    /* Once a record was seen, a failing store is no licence to pass the request on. */
    enum claim_event event = state->met_record ? CLAIM_LOST : CLAIM_STORE_FAILED;
    step->verdict = state->phase == CLAIM_INSPECTING ? VERDICT_UNCONFIRMED : VERDICT_IN_PROGRESS;
    step->finding.has_record = false;
    if (result == STORE_UNKNOWN) {
        step->event = event;
        state->phase = CLAIM_RETRYING;
        state->stray_claim = true;
        state->settlement = SETTLEMENT_RELEASE;
        state->settled_at_ms = now_ms;
    } else if (event == CLAIM_LOST) {
        lose(state, now_ms, step);
    } else {
        step->event = event;
        state->phase = CLAIM_OVER;
    }
}

static void on_claim_reply(struct claim_state *state, const struct store_reply *reply,
                           int64_t now_ms, struct claim_step *step)
{
    if (is_failure(reply->result)) {
        on_claim_failed(state, reply->result, now_ms, step);
    } else if (reply->result == STORE_APPLIED) {
        state->phase = CLAIM_HOLDING;
        step->event = CLAIM_WON;
        step->delay_ms = renewal_interval_ms(state);
    } else if (reply->result == STORE_ABSENT) {
        state->phase = state->only_looks ? CLAIM_OVER : CLAIM_CLAIMING;
        step->event = state->only_looks ? CLAIM_FOUND_NOTHING : CLAIM_NO_EVENT;
    } else {
        state->met_record = true;
        step->verdict = decide_retry(state->identity, &reply->current, &step->finding);
        if (step->verdict == VERDICT_NEEDS_LIFETIME && state->phase == CLAIM_CLAIMING) {
            state->phase = CLAIM_INSPECTING;
            return;
        }
        if (step->verdict == VERDICT_NEEDS_LIFETIME) /* a record that never expires */
            step->verdict = VERDICT_IN_PROGRESS;
        /* Its owner may be alive, and not yet have got a renewal through. */
        if (step->verdict == VERDICT_OUTCOME_UNKNOWN &&
            step->finding.record.state == RECORD_RUNNING && reply->outage_ms &&
            now_ms - reply->outage_ms < state->lease_ms)
            step->verdict = VERDICT_IN_PROGRESS;
        lose(state, now_ms, step);
    }
}

static void on_renewal_reply(struct claim_state *state, enum store_result result,
                             struct claim_step *step)
{
    /* Renewals go on after meeting another's record: should that be released, ours returns. */
    if (!is_failure(result))
        state->repeats = 0;
    step->delay_ms = renewal_interval_ms(state);
    if (is_failure(result))
        step->delay_ms = back_off(state, MIN(step->delay_ms, LONGEST_RETRY_MS));
}

static bool response_is_hopeless(struct claim_state *state, enum store_result renewal,
                                 int64_t now_ms)
{
    if (renewal != STORE_APPLIED)
        state->failures = MIN(state->failures, FAILURES_TO_SUSPECT);
    if (!is_failure(renewal) && awaits_pieces(state))
        state->writing_ms += now_ms - state->renewed_at_ms;
    state->renewed_at_ms = now_ms;
    bool is_small = state->pieces == PIECES_NONE && state->settled.size <= SMALL_RESULT_SIZE;
    return (state->failures >= FAILURES_TO_CONDEMN && !is_small) ||
           state->writing_ms >= PIECES_LONGEST_TRANSFER_MS ||
           (awaits_pieces(state) && life_left_ms(state, now_ms) <= 0);
}

/* A renewal that ended after the attempt did. */
static void on_probe_reply(struct claim_state *state, enum store_result result, int64_t now_ms,
                           struct claim_step *step)
{
    bool was_due = state->is_probe_due;
    state->is_probe_due = false;
    if (response_is_hopeless(state, result, now_ms)) {
        state->has_response = false;
        if (state->pieces != PIECES_NONE)
            state->pieces = PIECES_UNWANTED;
    } else if (is_failure(result) && (awaits_pieces(state) || was_due)) {
        step->delay_ms = back_off(state, MIN(renewal_interval_ms(state), LONGEST_RETRY_MS));
    } else if (awaits_pieces(state)) {
        state->pieces = PIECES_WRITING;
        step->delay_ms = MIN(renewal_interval_ms(state), PIECES_LONGEST_TRANSFER_MS / 4);
    }
}

/* Whether the store contradicts this attempt's result. A verdict of `keep` on it agrees with any
 * but a release, and another's record only with a release, as nothing has then run twice. */
static bool is_superseded(const struct claim_state *state, const struct store_reply *reply)
{
    if (reply->result != STORE_FOUND)
        return false;
    struct record own, found;
    read_running(state, &own);
    bool is_kept = record_decode(&found, &state->id, reply->current.value) &&
                   settle_has_kept(&found, &own.attempt);
    return state->settlement == SETTLEMENT_RELEASE ? is_kept : !is_kept;
}

static void on_settlement_reply(struct claim_state *state, const struct store_reply *reply,
                                int64_t now_ms, struct claim_step *step)
{
    enum store_result result = reply->result;
    if (state->phase == CLAIM_SETTLING)
        step->event = is_failure(result)            ? CLAIM_SETTLEMENT_DELAYED
                      : is_superseded(state, reply) ? CLAIM_SUPERSEDED
                                                    : CLAIM_SETTLED;
    if (state->phase == CLAIM_SETTLING)
        state->phase = CLAIM_RETRYING;

    if (is_failure(result) && state->has_response)
        state->is_probe_due = ++state->failures > FAILURES_TO_SUSPECT;
    if (result == STORE_FOUND && state->pieces == PIECES_WRITTEN)
        state->pieces = PIECES_UNWANTED;

    /* A release that was not acknowledged hides the claim from its repeats, yet a failover can
     * bring that claim back. */
    state->stray_claim = (state->stray_claim || result == STORE_UNKNOWN) && result != STORE_APPLIED;
    if (!is_failure(result)) {
        bool has_stray = state->stray_claim || state->stray_renewal;
        if (state->phase == CLAIM_RETRYING)
            state->repeats = 0;
        state->phase =
            state->settlement == SETTLEMENT_RELEASE && has_stray ? CLAIM_SWEEPING : CLAIM_OVER;
    }
    if (life_left_ms(state, now_ms) <= 0 || (state->phase == CLAIM_SWEEPING && state->is_draining))
        state->phase = CLAIM_OVER;
    step->delay_ms =
        back_off(state, state->phase == CLAIM_SWEEPING ? LONGEST_SWEEP_MS : LONGEST_RETRY_MS);
}

void claim_state_on_reply(struct claim_state *state, const struct store_reply *reply,
                          int64_t now_ms, struct claim_step *step)
{
    step->event = CLAIM_NO_EVENT;
    step->delay_ms = 0;
    state->stray_renewal |= state->renewing && reply->result == STORE_UNKNOWN;
    if (state->phase == CLAIM_HOLDING)
        on_renewal_reply(state, reply->result, step);
    else if (state->renewing)
        on_probe_reply(state, reply->result, now_ms, step);
    else if (state->phase == CLAIM_CLAIMING || state->phase == CLAIM_INSPECTING)
        on_claim_reply(state, reply, now_ms, step);
    else
        on_settlement_reply(state, reply, now_ms, step);
    /* Or they would pile up while the store is away, as no client waits for them. */
    if (state->is_observed && (state->phase == CLAIM_RETRYING || state->phase == CLAIM_SWEEPING))
        state->phase = CLAIM_OVER;
}

static struct sealer *encode_result(struct claim_state *state, const struct attempt_result *result)
{
    struct record record;
    read_running(state, &record);
    record.state =
        result->settlement == SETTLEMENT_UNKNOWN ? RECORD_UNKNOWN : RECORD_DONE_NOT_STORED;
    if (result->settlement == SETTLEMENT_KEEP) {
        record.status = result->status;
        record.in_doubt = result->in_doubt;
        record.answered_ms = result->answered_ms;
    }
    state->has_response = result->settlement == SETTLEMENT_KEEP && result->response;
    if (state->has_response)
        return seal_record(&record, result->response, &state->caller_key, &state->settled);
    record_encode(&record, &state->settled);
    return nullptr;
}

struct sealer *claim_state_settle(struct claim_state *state, const struct attempt_result *result,
                                  int64_t now_ms)
{
    INVARIANT(state->phase == CLAIM_HOLDING, "a claim was settled in phase %d", state->phase);
    state->phase = CLAIM_SETTLING;
    state->settlement = result->settlement;
    state->settled_at_ms = state->renewed_at_ms = now_ms;
    state->repeats = 0;
    struct sealer *sealer =
        result->settlement == SETTLEMENT_RELEASE ? nullptr : encode_result(state, result);
    state->pieces = sealer ? PIECES_WRITING : PIECES_NONE;
    return sealer;
}

int64_t claim_state_pieces_expiry_ms(const struct claim_state *state)
{
    return state->settled_at_ms + state->ttl_ms + PIECES_EXTRA_LIFE_MS;
}

int64_t claim_state_on_pieces(struct claim_state *state, bool have_landed)
{
    INVARIANT(state->pieces == PIECES_WRITING, "a claim heard of pieces that it did not ask for");
    state->pieces = have_landed ? PIECES_WRITTEN : PIECES_PAUSED;
    state->failures = have_landed ? 0 : state->failures + 1;
    return have_landed ? 0 : back_off(state, MIN(renewal_interval_ms(state), LONGEST_RETRY_MS));
}

bool claim_state_detach(struct claim_state *state)
{
    if (state->phase != CLAIM_SETTLING)
        return false;
    state->phase = CLAIM_RETRYING;
    return true;
}

void claim_state_drain(struct claim_state *state)
{
    state->is_draining = true;
}

bool claim_state_stop_waiting(struct claim_state *state)
{
    state->wait_until_ms = 0;
    if (state->phase == CLAIM_WAITING)
        state->phase = CLAIM_OVER;
    return state->phase == CLAIM_OVER;
}
