/* Which of two records for one key stands, when a store has forgotten writes. No I/O. */
#pragma once

#include "engine/pieces.h"

/* Orders an attempt's changes. Once an operator has made one, its first owner's no longer count. */
int64_t record_rank(const struct record *record);

enum write_back {
    WRITE_BACK_NEEDLESS, /* the store has this change or a later one */
    WRITE_BACK_YIELDS,   /* it has another attempt's record, which may yet be released */
    WRITE_BACK_APPLIES
};

/* For a remembered write or release of `own` that meets `found`. The later attempt wins, and within
 * an attempt the later change. A release removes only its own attempt's record. */
enum write_back write_back_decide(const struct record *own, bool is_release,
                                  const struct record *found);

/* For the same meeting: the pieces of a response that an operator or a verdict has done away with.
 * The store may have forgotten their removal too. */
struct pieces write_back_unused_pieces(const struct record *own, bool is_release,
                                       const struct record *found);

/* A tombstone says that an attempt's record was released by someone other than its owner, who still
 * remembers the record and would write it back. It does not cover that owner's later changes. */
#define TOMBSTONE_MARK SLICE("X")

static inline bool is_tombstone(struct slice value)
{
    return slice_starts_with(value, TOMBSTONE_MARK);
}

struct store_id tombstone_id(const struct record *record);
void tombstone_encode(const struct record *record, struct buffer *out);
bool tombstone_covers(struct slice value, int64_t rank);

/* Appends a done record's encoding without its response. False for any other value. */
bool record_drop_response(const struct store_id *id, struct slice value, struct buffer *out);

/* A lost record may have been followed by another attempt that nobody remembers, so it is never put
 * to `settle_url`. Rewrites `value` to say so. */
void record_forbid_asking(const struct store_id *id, struct buffer *value);
