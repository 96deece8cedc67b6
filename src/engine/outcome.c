#include "engine/outcome.h"

static const struct slice names[OUTCOME_COUNT] = {
    [OUTCOME_PASSED] = SLICE_INIT("passed"),
    [OUTCOME_CREATED] = SLICE_INIT("created"),
    [OUTCOME_REPLAYED] = SLICE_INIT("replayed"),
    [OUTCOME_CONFLICT] = SLICE_INIT("conflict"),
    [OUTCOME_MISMATCH] = SLICE_INIT("mismatch"),
    [OUTCOME_REJECTED] = SLICE_INIT("rejected"),
    [OUTCOME_RELEASED] = SLICE_INIT("released"),
    [OUTCOME_UNKNOWN] = SLICE_INIT("unknown"),
    [OUTCOME_NOT_STORED] = SLICE_INIT("not_stored"),
    [OUTCOME_STORE_ERROR] = SLICE_INIT("store_error"),
    [OUTCOME_BYPASSED] = SLICE_INIT("bypassed"),
    [OUTCOME_COMPLETE_ERROR] = SLICE_INIT("complete_error"),
    [OUTCOME_STALE] = SLICE_INIT("stale"),
    [OUTCOME_OBSERVED] = SLICE_INIT("observed"),
};

struct slice outcome_name(enum outcome outcome)
{
    return names[outcome];
}

enum outcome outcome_of_settlement(enum settlement settlement)
{
    return settlement == SETTLEMENT_KEEP      ? OUTCOME_CREATED
           : settlement == SETTLEMENT_RELEASE ? OUTCOME_RELEASED
                                              : OUTCOME_UNKNOWN;
}
