#include "claims/amend.h"

#include "base/clock.h"
#include "base/invariant.h"
#include "claims/history.h"
#include "engine/write_back.h"

#include <sys/param.h>

enum {
    TOMBSTONE_EXTRA_LIFE_MS = 60 * 1000
};

static void read_record(struct amendment *amendment, struct store_id id);

static void swap_sessions(struct amendment *amendment)
{
    struct store_session *first = amendment->session;
    amendment->session = amendment->other_session;
    amendment->other_session = first;
}

static bool go_to_twin(struct amendment *amendment)
{
    if ((amendment->twin.is_in_other_store && !amendment->other_session) ||
        store_session_is_ending(amendment->session)) {
        amendment->twin_result = TWIN_OUT_OF_REACH;
        return false;
    }
    if (amendment->twin.is_in_other_store)
        swap_sessions(amendment);
    amendment->is_at_twin = true;
    amendment->attempt = &amendment->twin_attempt;
    read_record(amendment, amendment->twin.id);
    return true;
}

static void finish(struct amendment *amendment, enum amend_result result, const char *why)
{
    buffer_free(&amendment->expected);
    buffer_free(&amendment->value);
    buffer_free(&amendment->tombstone);
    sealer_free(amendment->sealer);
    if (result == AMEND_APPLIED && *why)
        error_set(&amendment->leftovers, "%s", why);
    if (!amendment->is_at_twin && result != AMEND_APPLIED) {
        amendment->on_done(amendment, result, why);
        return;
    }
    if (result != AMEND_APPLIED && result != AMEND_ABSENT && result != AMEND_OTHER_ATTEMPT)
        amendment->twin_result = TWIN_UNCHANGED;
    if (amendment->is_at_twin || !amendment->twin.exists || !go_to_twin(amendment))
        amendment->on_done(amendment, AMEND_APPLIED, amendment->leftovers.text);
}

static void on_erased(struct transfer *transfer)
{
    struct amendment *amendment = CONTAINER_OF(transfer, struct amendment, transfer);
    if (amendment->result == AMEND_APPLIED && transfer->result != TRANSFER_DONE)
        amendment->why = transfer->failure;
    finish(amendment, amendment->result, amendment->why.text);
}

/* First erases the pieces that no record refers to any more. If that fails, they expire. */
static void finish_write(struct amendment *amendment, enum amend_result result, const char *why)
{
    struct pieces unused = {};
    if (result == AMEND_APPLIED)
        unused = amendment->former;
    else if (result != AMEND_UNCONFIRMED && amendment->sealer)
        unused = *sealer_pieces(amendment->sealer);
    if (!unused.size || store_session_is_ending(amendment->session)) {
        finish(amendment, result, why);
        return;
    }
    amendment->result = result;
    error_set(&amendment->why, "%s", why);
    amendment->transfer =
        (struct transfer){.verb = STORE_DELETE, .pieces = unused, .on_done = on_erased};
    transfer_start(&amendment->transfer, &amendment->lane);
}

/* The release stands, whatever became of its tombstone. */
static void on_tombstone_written(struct store_op *op, const struct store_reply *reply)
{
    history_note(store_history(op->session), op, reply->result);
    finish_write(CONTAINER_OF(op, struct amendment, op), AMEND_APPLIED, "");
}

static void write_tombstone(struct amendment *amendment)
{
    amendment->op = (struct store_op){.verb = STORE_SWAP,
                                      .id = amendment->tombstone_id,
                                      .expected = TOMBSTONE_MARK,
                                      .value = buffer_slice(&amendment->tombstone),
                                      .ttl_ms = amendment->remaining_ms + TOMBSTONE_EXTRA_LIFE_MS,
                                      .or_absent = true,
                                      .on_done = on_tombstone_written};
    store_submit(amendment->session, &amendment->op);
}

static void on_written(struct store_op *op, const struct store_reply *reply)
{
    static const enum amend_result results[] = {[STORE_APPLIED] = AMEND_APPLIED,
                                                [STORE_FOUND] = AMEND_CHANGED,
                                                [STORE_ABSENT] = AMEND_CHANGED,
                                                [STORE_FAILED] = AMEND_STORE_FAILED,
                                                [STORE_UNKNOWN] = AMEND_UNCONFIRMED};
    struct amendment *amendment = CONTAINER_OF(op, struct amendment, op);
    history_note(store_history(op->session), op, reply->result);
    if (reply->result == STORE_APPLIED && op->verb == STORE_DELETE &&
        store_history(amendment->session) && !store_session_is_ending(amendment->session))
        write_tombstone(amendment);
    else
        finish_write(amendment, results[reply->result], reply->failure ? reply->failure : "");
}

static void on_pieces_written(struct transfer *transfer)
{
    struct amendment *amendment = CONTAINER_OF(transfer, struct amendment, transfer);
    if (transfer->result != TRANSFER_DONE)
        finish_write(amendment, AMEND_STORE_FAILED, transfer->failure.text);
    else if (clock_ms() + amendment->op.ttl_ms + PIECES_EXTRA_LIFE_MS > transfer->expires_ms)
        finish_write(amendment, AMEND_STORE_FAILED, "it took too long over so large an answer");
    else
        store_submit(amendment->session, &amendment->op);
}

static void write_pieces(struct amendment *amendment)
{
    int64_t life_ms = PIECES_LONGEST_TRANSFER_MS + amendment->op.ttl_ms + PIECES_EXTRA_LIFE_MS;
    amendment->transfer = (struct transfer){.verb = STORE_INSERT,
                                            .pieces = *sealer_pieces(amendment->sealer),
                                            .source = amendment->sealer,
                                            .expires_ms = clock_ms() + life_ms,
                                            .on_done = on_pieces_written};
    transfer_start(&amendment->transfer, &amendment->lane);
}

static void submit_write(struct amendment *amendment, const struct record *record)
{
    amendment->former = pieces_of(record);
    if (!amendment->is_at_twin) {
        amendment->twin = record->twin;
        amendment->twin_attempt = record->attempt;
    }
    buffer_add(&amendment->expected, record->exact_prefix);
    amendment->op = (struct store_op){.verb = STORE_DELETE,
                                      .id = record->id,
                                      .expected = buffer_slice(&amendment->expected),
                                      .on_done = on_written};
    if (amendment->erases) {
        settle_encode_erased(record, &amendment->value);
        amendment->op.verb = STORE_SWAP;
        amendment->op.ttl_ms = amendment->remaining_ms == STORE_LIFETIME_UNTOLD
                                   ? amendment->policy->ttl_ms
                                   : MAX(amendment->remaining_ms, 1);
    } else if (amendment->settlement == SETTLEMENT_KEEP) {
        struct settled_response settled = {&amendment->response, amendment->body,
                                           amendment->lacks_body, amendment->caller_key,
                                           secrets_first(amendment->secrets)};
        amendment->sealer =
            settle_encode(amendment->policy, record, &settled, clock_wall_ms(), &amendment->value);
        amendment->op.verb = STORE_SWAP;
        amendment->op.ttl_ms = amendment->policy->ttl_ms;
    } else {
        record_encode(record, &amendment->value); /* for the history */
        amendment->tombstone_id = tombstone_id(record);
        tombstone_encode(record, &amendment->tombstone);
    }
    amendment->op.value = buffer_slice(&amendment->value);
    if (amendment->sealer)
        write_pieces(amendment);
    else
        store_submit(amendment->session, &amendment->op);
}

/* A verdict's answer is sealed for the caller, whose key differs from scope to scope. */
static bool prepare(struct amendment *amendment, const struct record *record)
{
    if (!amendment->is_at_twin)
        return amendment->prepare(amendment, record);
    if (amendment->caller_key) {
        amendment->caller_key = &amendment->twin_caller_key;
        if (identity_compare(amendment->twin_identity, &record->digests,
                             &amendment->twin_caller_key) != IDENTITY_SAME)
            return false;
    }
    return !store_session_is_ending(amendment->session);
}

static void on_absent(struct amendment *amendment)
{
    if (amendment->is_at_twin || amendment->has_looked_elsewhere || !amendment->other_session ||
        store_session_is_ending(amendment->session)) {
        finish(amendment, AMEND_ABSENT, "");
        return;
    }
    amendment->has_looked_elsewhere = true;
    swap_sessions(amendment);
    read_record(amendment, amendment->id);
}

static void on_read(struct store_op *op, const struct store_reply *reply)
{
    struct amendment *amendment = CONTAINER_OF(op, struct amendment, op);
    const struct store_entry *found = &reply->current;
    struct record record;
    struct error error;
    amendment->remaining_ms = found->remaining_ms;
    if (reply->result == STORE_ABSENT ||
        (reply->result == STORE_FOUND && !decide_is_key(&op->id, found->value)))
        on_absent(amendment);
    else if (reply->result != STORE_FOUND)
        finish(amendment, AMEND_STORE_FAILED, reply->failure);
    else if (!record_decode(&record, &op->id, found->value) ||
             decide_lacks_secret(amendment->secrets, &record))
        finish(amendment, AMEND_UNREADABLE, "");
    else if (amendment->caller_key &&
             !settle_takes_verdict(&record, found->remaining_ms, amendment->attempt))
        finish(amendment, AMEND_CHANGED, "");
    else if (amendment->attempt && !token_equal(amendment->attempt, &record.attempt))
        finish(amendment, AMEND_OTHER_ATTEMPT, "");
    else if (amendment->erases && !record_is_done(&record))
        finish(amendment, AMEND_NOT_DONE, "");
    else if (!amendment->force && !amendment->caller_key && !amendment->erases &&
             !settle_is_safe(amendment->settlement, &record, found->remaining_ms, &error))
        finish(amendment, AMEND_UNSAFE, error.text);
    else if (!prepare(amendment, &record))
        finish(amendment, AMEND_DECLINED, "");
    else if (amendment->settlement == SETTLEMENT_KEEP && !amendment->erases &&
             !settle_check_response(amendment->policy, &amendment->response, amendment->body,
                                    &error))
        finish(amendment, AMEND_BAD_RESPONSE, error.text);
    else
        submit_write(amendment, &record);
}

static void read_record(struct amendment *amendment, struct store_id id)
{
    amendment->expected = amendment->value = amendment->tombstone = (struct buffer){};
    amendment->sealer = nullptr;
    lane_init(&amendment->lane, amendment->session);
    /* On a server that has been replaced, a live lease looks lapsed. */
    amendment->op = (struct store_op){.verb = STORE_GET,
                                      .id = id,
                                      .must_be_fresh = true,
                                      .waits_for_recovery = true,
                                      .on_done = on_read};
    store_submit(amendment->session, &amendment->op);
}

void amend_start(struct amendment *amendment, struct store_session *session)
{
    INVARIANT(amendment->settlement != SETTLEMENT_UNKNOWN, "an amendment must release or keep");
    amendment->session = session;
    read_record(amendment, amendment->id);
}
