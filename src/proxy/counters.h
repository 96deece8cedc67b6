/* Requests by outcome, for each route's name. Counters last as long as the process, so they carry
 * on across reloads. */
#pragma once

#include "engine/outcome.h"

struct route_counters {
    const struct route_counters *next;
    _Atomic int64_t counts[OUTCOME_COUNT];
    _Atomic int64_t observed[OUTCOME_OBSERVED]; /* by the outcome that they would have had */
    char route[];
};

/* Finds or adds. Only the main thread may add; any thread may find and count. */
struct route_counters *route_counters_for(const char *route);
const struct route_counters *route_counters_first(void);
