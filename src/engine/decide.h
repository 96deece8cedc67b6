/* The rules for a retry that meets a record, and for an answer that meets a policy. No I/O. */
#pragma once

#include "engine/policy.h"
#include "engine/seal.h"

enum verdict {
    VERDICT_REPLAY,
    VERDICT_IN_PROGRESS,
    VERDICT_OUTCOME_UNKNOWN,
    VERDICT_NOT_STORED,
    VERDICT_CALLER_MISMATCH,
    VERDICT_REQUEST_MISMATCH,
    VERDICT_UNREADABLE,
    VERDICT_SECRET_MISSING,
    VERDICT_UNDECIDED,     /* see IDENTITY_UNDECIDED */
    VERDICT_UNCONFIRMED,   /* a record was seen, but the store failed before its state was known */
    VERDICT_NEEDS_LIFETIME /* running or unknown: read it again, with its remaining lifetime */
};

/* The record that a retry met, which borrows from the store's reply. */
struct finding {
    bool has_record;
    struct slice value;
    struct record record;
    struct sha256 caller_key; /* opens its response, for VERDICT_REPLAY */
};

/* Makes it borrow from `storage` instead. */
void finding_copy(struct finding *finding, struct buffer *storage);

enum verdict decide_retry(const struct identity *identity, const struct store_entry *found,
                          struct finding *finding);

/* Whether a stored value stands for a key, readable or not. The roster, pieces and the records of
 * observe mode do not. */
bool decide_is_key(const struct store_id *id, struct slice value);

/* Whether it names a secret that the daemon lacks. */
bool decide_lacks_secret(const struct secrets *secrets, const struct record *record);

/* What becomes of a key once its attempt has ended. */
enum settlement {
    SETTLEMENT_KEEP,
    SETTLEMENT_RELEASE,
    SETTLEMENT_UNKNOWN
};

/* Whether a header line of an answer is stored and replayed. */
bool decide_stores_header(const struct policy *policy, const struct header *header);

/* Those that are, borrowed. */
struct headers decide_stored_headers(const struct policy *policy, const struct headers *headers,
                                     struct arena *arena);

/* What is stored of a whole response. It borrows. */
struct stored_response decide_stored_response(const struct policy *policy,
                                              const struct response *response, struct slice body,
                                              struct arena *arena);
