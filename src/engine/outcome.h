/* How a request ended: the values of Idempotency-Status, `passed` and `observed`. */
#pragma once

#include "engine/decide.h"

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
    OUTCOME_OBSERVED, /* the last: a request that is observed would have had one of the others */
    OUTCOME_COUNT
};

struct slice outcome_name(enum outcome outcome);

/* Of a first run whose result the store took. */
enum outcome outcome_of_settlement(enum settlement settlement);
