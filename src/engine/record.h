/* What is stored for a key, and its encoding. docs/architecture.md gives the layout. */
#pragma once

#include "identity/identity.h"

enum {
    RECORD_VERSION = 1,
    RECORD_MAX_PATH = 1024,
    TOKEN_SIZE = 16,
    /* An encoded record starts with its version and token, then its state. A swap expects one of
     * these two prefixes: "this owner's", or "this owner's, and still in this state". */
    RECORD_OWNER_PREFIX = 1 + TOKEN_SIZE,
    RECORD_STATE_PREFIX = RECORD_OWNER_PREFIX + 1
};

/* Stored: never renumber. */
enum record_state {
    RECORD_RUNNING = 'R',
    RECORD_DONE = 'D',
    RECORD_DONE_NOT_STORED = 'N', /* only the status was kept */
    RECORD_UNKNOWN = 'U'
};

/* Random, and so different for every attempt. */
struct token {
    uint8_t bytes[TOKEN_SIZE];
};

struct record {
    struct token token;
    enum record_state state;
    struct digest caller, fingerprint;
    int64_t created_ms; /* by the owner's wall clock; only for people to read */

    /* For operators. Encoding cuts them short enough for a scan to return them. */
    struct slice method, path, request_id;
    char token_text[2 * TOKEN_SIZE]; /* a decoded request_id may point here */

    /* While running. The record lives for the lease plus `blocked_ms`, so its remaining lifetime
     * tells whether the lease has lapsed, and how long ago, by the store's clock alone. */
    int64_t blocked_ms;
    int64_t patience_ms; /* how long its owner would have waited for the upstream */

    /* When done. */
    int status;
    struct slice reason;
    struct slice header_lines; /* each "name:value\n" */
    struct slice body;
};

/* Appends the encoding. The body comes last, so more of it may be appended afterwards. */
void record_encode(const struct record *record, struct buffer *out);

/* False if `value` is not a record of this version. The slices borrow from `value`. */
bool record_decode(struct record *record, struct slice value);

/* The same for a value that a scan may have cut: leaves out reason, header lines and body. */
bool record_decode_summary(struct record *record, struct slice value);

void record_add_header_line(struct buffer *header_lines, const struct header *header);

/* Takes the next line off `header_lines`. */
bool record_next_header_line(struct slice *header_lines, struct slice *name, struct slice *value);

/* How long ago a running record's lease lapsed; negative while it holds, or if nobody can tell. */
static inline int64_t record_lapsed_ms(const struct record *record, int64_t remaining_ms)
{
    return remaining_ms == STORE_LIFETIME_UNTOLD ? -1 : record->blocked_ms - remaining_ms;
}

/* The state as clients and operators meet it: running with a lapsed lease is unknown. */
enum record_state record_effective_state(const struct record *record, int64_t remaining_ms);
