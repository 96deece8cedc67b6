#include "engine/settle.h"

#include "base/random.h"
#include "base/text.h"
#include "engine/status_rules.h"
#include "http/grpc.h"

#include <inttypes.h>

bool settle_is_safe(enum settlement settlement, const struct record *record, int64_t remaining_ms,
                    struct error *error)
{
    bool release = settlement == SETTLEMENT_RELEASE;
    enum record_state state = record_effective_state(record, remaining_ms);
    if (state == RECORD_RUNNING)
        return error_set(error, "the request is still running, and %s",
                         release ? "a retry would run beside it" : "its own answer would be lost");
    if (state != RECORD_UNKNOWN && !record->in_doubt)
        return error_set(error, "the request is done, with status %d, and %s", record->status,
                         release ? "a retry would run it again" : "that answer would be lost");

    /* The daemon that sent it is gone, but the upstream may be working on it yet. */
    int64_t lapsed_ms = record_lapsed_ms(record, remaining_ms);
    if (release && record->state == RECORD_RUNNING && lapsed_ms < record->upstream_deadline_ms)
        return error_set(error,
                         "the lease lapsed only %" PRId64 " s ago, and the request may still be "
                         "running for another %" PRId64 " s (timeout plus late_timeout)",
                         lapsed_ms / 1000, (record->upstream_deadline_ms - lapsed_ms + 999) / 1000);
    return true;
}

bool settle_may_ask(enum verdict verdict, const struct finding *finding)
{
    bool is_doubtful =
        verdict == VERDICT_OUTCOME_UNKNOWN ||
        ((verdict == VERDICT_REPLAY || verdict == VERDICT_NOT_STORED) && finding->record.in_doubt);
    return is_doubtful && finding->record.may_ask;
}

enum settlement settle_read_verdict(const struct response *response, const struct token *attempt,
                                    struct error *error)
{
    char hex[2 * TOKEN_SIZE];
    bool echoes = false;
    for (size_t i = 0; i < response->headers.count; i++) {
        const struct header *line = &response->headers.lines[i];
        if (!slice_equal_nocase(line->name, SLICE("Idempotency-Attempt")))
            continue;
        echoes = slice_equal_nocase(line->value, text_hex(attempt->bytes, TOKEN_SIZE, hex));
        if (!echoes)
            break;
    }
    enum settlement settlement = echoes ? response_own_word(response) : SETTLEMENT_UNKNOWN;
    if (settlement == SETTLEMENT_UNKNOWN)
        error_set(error, "it answered %d, without %s", response->status,
                  echoes ? "Idempotency-Record" : "echoing Idempotency-Attempt");
    return settlement;
}

bool settle_takes_verdict(const struct record *record, int64_t remaining_ms,
                          const struct token *attempt)
{
    return record->may_ask && token_equal(&record->attempt, attempt) &&
           (record->in_doubt || record_effective_state(record, remaining_ms) == RECORD_UNKNOWN);
}

/* An operator's answer has another seal, and an erased record may not be asked about. */
bool settle_has_kept(const struct record *record, const struct token *attempt)
{
    return record->may_ask && token_equal(&record->attempt, attempt) && record_is_done(record) &&
           record->seal == SEAL_CALLER;
}

bool settle_check_response(const struct policy *policy, const struct response *response,
                           struct slice body, struct error *error)
{
    if (response->status < 200 || response->status >= STATUS_LIMIT)
        return error_set(error, "the status must be a number from 200 to %d", STATUS_LIMIT - 1);
    if (body.size && !status_allows_body(response->status))
        return error_set(error, "an answer with status %d cannot have a body", response->status);
    if (grpc_is_call(&response->headers) &&
        grpc_read_status(&response->headers) == GRPC_NO_STATUS &&
        grpc_read_status(&response->trailers) == GRPC_NO_STATUS)
        return error_set(error, "a gRPC answer needs one grpc-status, as a header or a trailer");
    if ((int64_t)body.size > policy->max_stored_response)
        return error_set(error,
                         "the body has %zu bytes, over the route's max_stored_response of %" PRId64,
                         body.size, policy->max_stored_response);
    return true;
}

/* The next revision, which neither a late owner nor its write-back can overwrite. */
static struct record take_over(const struct record *record)
{
    struct record next = *record;
    random_fill(next.token.bytes, sizeof next.token.bytes);
    next.revision++;
    return next;
}

struct sealer *settle_encode(const struct policy *policy, const struct record *record,
                             const struct settled_response *settled, int64_t wall_ms,
                             struct buffer *out)
{
    const struct response *response = settled->response;
    struct record done = take_over(record);
    done.status = response->status;
    done.in_doubt = false;
    done.answered_ms = wall_ms;
    done.seal = settled->caller_key ? SEAL_CALLER : SEAL_OPERATOR;
    done.operator_secret_id = settled->caller_key ? 0 : settled->secret->id;
    if (settled->lacks_body) {
        done.state = RECORD_DONE_NOT_STORED;
        record_encode(&done, out);
        return nullptr;
    }

    struct arena arena = {};
    struct stored_response stored = decide_stored_response(policy, response, settled->body, &arena);
    if (grpc_is_call(&stored.headers) && stored.body.size)
        grpc_move_status_to_trailers(&stored.headers, &stored.trailers, &arena);
    struct sealer *sealer = seal_record(
        &done, &stored, settled->caller_key ? settled->caller_key : &settled->secret->key, out);
    arena_free(&arena);
    return sealer;
}

void settle_encode_erased(const struct record *record, struct buffer *out)
{
    struct record erased = take_over(record);
    erased.state = RECORD_DONE_NOT_STORED;
    erased.seal = SEAL_CALLER;
    erased.may_ask = false; /* a verdict would store an answer again, or free the key */
    record_encode(&erased, out);
}
