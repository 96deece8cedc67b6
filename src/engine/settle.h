/* What an operator or `settle_url` may do to a doubtful record, and what is then stored. No I/O. */
#pragma once

#include "engine/decide.h"

/* Whether the record may be released, or kept with an operator's answer, without --force. If not,
 * the error says what is at stake. */
bool settle_is_safe(enum settlement settlement, const struct record *record, int64_t remaining_ms,
                    struct error *error);

/* Whether a retry that got this verdict may ask `settle_url` about the record. */
bool settle_may_ask(enum verdict verdict, const struct finding *finding);

/* SETTLEMENT_UNKNOWN, and why, unless the answer echoes the attempt and has a verdict. */
enum settlement settle_read_verdict(const struct response *response, const struct token *attempt,
                                    struct error *error);

/* Whether the record is still that attempt's, and still doubtful. */
bool settle_takes_verdict(const struct record *record, int64_t remaining_ms,
                          const struct token *attempt);

/* Whether the record holds a verdict of `keep` on that attempt. */
bool settle_has_kept(const struct record *record, const struct token *attempt);

/* Checks an answer against HTTP's rules and the route's limit. */
bool settle_check_response(const struct policy *policy, const struct response *response,
                           struct slice body, struct error *error);

struct settled_response {
    const struct response *response; /* checked */
    struct slice body;
    bool lacks_body;                 /* keeps only the status */
    const struct sha256 *caller_key; /* null to seal under `secret`, as for an operator */
    const struct secret *secret;
};

/* Appends the encoding of `record`, done with that response. It bears a fresh token, so that its
 * former owner cannot overwrite it. Returns what seal_record() does. */
struct sealer *settle_encode(const struct policy *policy, const struct record *record,
                             const struct settled_response *settled, int64_t wall_ms,
                             struct buffer *out);

/* Appends the encoding of a done record without its response, likewise under a fresh token. */
void settle_encode_erased(const struct record *record, struct buffer *out);
