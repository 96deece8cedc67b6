/* The process's latest write for each key, up to `[store] remember`, for a store that forgets. Any
 * thread may call these. */
#pragma once

#include "store/store.h"

struct history *history_new(size_t limit);
void history_free(struct history *history);

/* After any operation on a record. For a delete, `op->value` is the record that it was to remove.
 * `history` may be null. */
void history_note(struct history *history, const struct store_op *op, enum store_result result);

/* Drops what was written before then, by clock_ms(). */
void history_forget_before(struct history *history, int64_t time_ms);

struct history_item {
    struct store_id id;
    uint64_t sequence; /* changes with each write */
    bool is_release;   /* the record was removed */
    int64_t expires_ms;
    struct buffer record; /* the caller's, which is filled anew */
};

/* Starts a walk, from the latest write back: over all, or only over the releases, the marked, and
 * those written since the last walk over all began. */
void history_rewind(struct history *history, bool all);
bool history_next(struct history *history, struct history_item *item);

/* Fills in `item` if its key has been written since, and says whether it has. */
bool history_refresh(struct history *history, struct history_item *item);

void history_mark(struct history *history, const struct store_id *id);
