#include "engine/decide.h"

#include "engine/roster.h"
#include "engine/write_back.h"
#include "http/grpc.h"

bool decide_is_key(const struct store_id *id, struct slice value)
{
    struct record record;
    return !store_id_equal(id, &roster_id) && !is_piece(value) && !is_tombstone(value) &&
           !(record_decode_summary(&record, id, value) && record.is_observed);
}

bool decide_lacks_secret(const struct secrets *secrets, const struct record *record)
{
    return !secrets_find(secrets, record->digests.secret_id) ||
           !secrets_find(secrets, record->operator_secret_id);
}

void finding_copy(struct finding *finding, struct buffer *storage)
{
    struct store_id id = finding->record.id;
    storage->size = 0;
    buffer_add(storage, finding->value);
    finding->value = buffer_slice(storage);
    record_decode(&finding->record, &id, finding->value);
}

enum verdict decide_retry(const struct identity *identity, const struct store_entry *found,
                          struct finding *finding)
{
    struct record *record = &finding->record;
    finding->value = found->value;
    finding->has_record = record_decode(record, &identity->id, found->value);
    if (!finding->has_record)
        return VERDICT_UNREADABLE;
    if (decide_lacks_secret(&identity->rules->secrets, record))
        return VERDICT_SECRET_MISSING;
    enum identity_match match = identity_compare(identity, &record->digests, &finding->caller_key);
    if (match == IDENTITY_UNDECIDED)
        return VERDICT_UNDECIDED;
    if (match != IDENTITY_SAME)
        return match == IDENTITY_OTHER_CALLER ? VERDICT_CALLER_MISMATCH : VERDICT_REQUEST_MISMATCH;
    if (record->state == RECORD_RUNNING && found->remaining_ms == STORE_LIFETIME_UNTOLD)
        return VERDICT_NEEDS_LIFETIME;

    switch (record_effective_state(record, found->remaining_ms)) {
    case RECORD_RUNNING:
        return VERDICT_IN_PROGRESS;
    case RECORD_DONE:
        return VERDICT_REPLAY;
    case RECORD_DONE_NOT_STORED:
        return VERDICT_NOT_STORED;
    case RECORD_UNKNOWN:
        break;
    }
    return VERDICT_OUTCOME_UNKNOWN;
}

bool decide_stores_header(const struct policy *policy, const struct header *header)
{
    enum header_kind kind = header->kind;
    if (!header_is_forwarded(header) || kind == HEADER_DATE || kind == HEADER_IDEMPOTENCY_STATUS)
        return false;
    if (kind == HEADER_CONTENT_TYPE || kind == HEADER_CONTENT_ENCODING)
        return true;

    bool is_credential = kind == HEADER_SET_COOKIE || kind == HEADER_AUTHORIZATION;
    for (size_t i = 0; i < policy->replay_headers.count; i++) {
        struct slice pattern = policy->replay_headers.items[i];
        if (is_credential ? slice_equal_nocase(header->name, pattern)
                          : slice_matches(header->name, pattern))
            return true;
    }
    return grpc_owns_header(header);
}

struct headers decide_stored_headers(const struct policy *policy, const struct headers *headers,
                                     struct arena *arena)
{
    struct headers stored = {};
    for (size_t i = 0; i < headers->count; i++)
        if (decide_stores_header(policy, &headers->lines[i]))
            headers_append(&stored, arena, headers->lines[i]);
    return stored;
}

struct stored_response decide_stored_response(const struct policy *policy,
                                              const struct response *response, struct slice body,
                                              struct arena *arena)
{
    return (struct stored_response){response->reason,
                                    decide_stored_headers(policy, &response->headers, arena), body,
                                    decide_stored_headers(policy, &response->trailers, arena)};
}
