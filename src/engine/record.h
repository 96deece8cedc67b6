/* What is stored for a key, and its encoding. docs/formats.md gives the layout. Format 1 is read,
 * and format 2 is read and written. */
#pragma once

#include "identity/identity.h"

enum {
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

/* What it takes to open a response. */
enum record_seal {
    SEAL_CALLER,   /* the key, the caller's values and the record's secret */
    SEAL_OPERATOR, /* a secret alone, since an operator knows neither key nor caller */
    SEAL_NONE      /* format 1 */
};

/* Random, and so different for every attempt. */
struct token {
    uint8_t bytes[TOKEN_SIZE];
};

static inline bool token_equal(const struct token *a, const struct token *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* In hexadecimal. */
struct slice token_text(const struct token *token, struct arena *arena);

/* The same attempt's record in the other place, during a move. */
struct twin {
    bool exists;
    bool is_current; /* so the record that names it is in the previous place */
    bool is_in_other_store;
    struct store_id id;
};

struct record {
    struct store_id id;
    struct token token;   /* its owner's: the attempt's, until someone else changes the record */
    struct token attempt; /* as the upstream saw it */
    enum record_state state;
    int64_t revision; /* grows with every write, so that no two look alike */
    struct digests digests;
    struct twin twin;
    bool may_ask;     /* `settle_url` was set when it was sent, and it has not been written back */
    bool is_observed; /* made in observe mode: it guards nothing, and its response is empty */
    int64_t created_ms; /* by the owner's wall clock */

    /* For operators. Encoding cuts them short enough for a scan to return them. */
    struct slice method, path, request_id;
    char attempt_text[2 * TOKEN_SIZE]; /* a decoded request_id may point here */

    /* While running. The record lives for the lease plus `processing_ttl_ms`, so its remaining
     * lifetime tells whether the lease has lapsed, and how long ago, by the store's clock alone. */
    int64_t processing_ttl_ms;
    int64_t upstream_deadline_ms; /* how long its owner would have waited for the upstream */

    /* When done. */
    int status;
    bool in_doubt; /* an error that leaves open whether the request took effect */
    int64_t answered_ms;
    int64_t body_size;
    enum record_seal seal;
    uint32_t operator_secret_id; /* for SEAL_OPERATOR */
    struct slice response;       /* see seal.h */
    int64_t pieces_size;         /* if not 0, the response is not here: see pieces.h */

    struct slice exact_prefix; /* once decoded: what a swap expects if nothing may have changed */
};

/* Appends the encoding. The response comes last, so it may be appended afterwards. */
void record_encode(const struct record *record, struct buffer *out);

/* False if `value` is not a record, was altered, or was written for another id. The slices borrow
 * from `value`. */
bool record_decode(struct record *record, const struct store_id *id, struct slice value);

/* For a value that a scan may have cut: checks less, and leaves out marks and response. */
bool record_decode_summary(struct record *record, const struct store_id *id, struct slice value);

static inline bool record_is_done(const struct record *record)
{
    return record->state == RECORD_DONE || record->state == RECORD_DONE_NOT_STORED;
}

/* Whether an operator or a verdict has changed it. */
static inline bool record_has_other_owner(const struct record *record)
{
    return !token_equal(&record->token, &record->attempt);
}

/* How long ago a running record's lease lapsed; negative while it holds, or if nobody can tell. */
static inline int64_t record_lapsed_ms(const struct record *record, int64_t remaining_ms)
{
    return remaining_ms == STORE_LIFETIME_UNTOLD ? -1 : record->processing_ttl_ms - remaining_ms;
}

/* The state as clients and operators meet it: running with a lapsed lease is unknown. */
enum record_state record_effective_state(const struct record *record, int64_t remaining_ms);
