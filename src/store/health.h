/* Logs once when a store fails and once when it recovers. Any thread may report. */
#pragma once

#include "store/store.h"

/* From the easiest to the hardest: a read-only store still reads, a full one still updates. */
enum store_ability {
    ABILITY_NONE,
    ABILITY_READ,
    ABILITY_UPDATE,
    ABILITY_INSERT
};

struct store_health {
    pthread_mutex_t lock;
    _Atomic enum store_ability lost; /* what the store must show to count as recovered */
    int64_t failed_ms, recovered_ms;
    int64_t probation_ms; /* and for how long it must not have failed */
};

void health_report(struct store_health *health, enum store_verb verb,
                   const struct store_reply *reply);
