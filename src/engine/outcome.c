#include "engine/outcome.h"

#include "base/memory.h"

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
};

/* Only ever prepended to, so workers may look a tally up while the main thread adds another. */
static struct tally *_Atomic tallies;

struct slice outcome_name(enum outcome outcome)
{
    return names[outcome];
}

struct tally *tally_for(const char *route)
{
    for (struct tally *tally = tallies; tally; tally = (struct tally *)tally->next)
        if (strcmp(tally->route, route) == 0)
            return tally;

    size_t size = strlen(route) + 1;
    struct tally *tally = memory_zeroed(sizeof *tally + size);
    memcpy(tally->route, route, size);
    tally->next = tallies;
    tallies = tally;
    return tally;
}

const struct tally *tally_first(void)
{
    return tallies;
}
