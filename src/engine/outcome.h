/* How a request ended: the values of Idempotency-Status, and `passed`. */
#pragma once

#include "base/slice.h"

enum outcome {
    OUTCOME_PASSED,
    OUTCOME_CREATED,
    OUTCOME_REPLAYED,
    OUTCOME_CONFLICT,
    OUTCOME_MISMATCH,
    OUTCOME_REJECTED,
    OUTCOME_RELEASED,
    OUTCOME_UNKNOWN,
    OUTCOME_NOT_STORED,
    OUTCOME_STORE_ERROR,
    OUTCOME_BYPASSED,
    OUTCOME_COMPLETE_ERROR,
    OUTCOME_STALE,
    OUTCOME_COUNT
};

struct slice outcome_name(enum outcome outcome);

/* Requests by outcome, for one route name. Tallies last as long as the process, so they carry on
 * across reloads. */
struct tally {
    const struct tally *next;
    _Atomic int64_t counts[OUTCOME_COUNT];
    char route[];
};

/* Finds or adds. Only the main thread may add; any thread may find and count. */
struct tally *tally_for(const char *route);
const struct tally *tally_first(void);
