/* Logs once when a store fails and once when it recovers. Any thread may report. */
#pragma once

#include "store/store.h"

/* Part of the failure of an INSERT that is refused for want of room. */
#define STORE_IS_FULL "is full"
#define STORE_IS_AT_MAX_SIZE "it " STORE_IS_FULL ": raise [store] max_size"

/* From the easiest to the hardest: a read-only store still reads, a full one still updates. */
enum store_access {
    ACCESS_NONE,
    ACCESS_READ,
    ACCESS_UPDATE,
    ACCESS_INSERT
};

struct store_health {
    const char *name;
    pthread_mutex_t lock;
    _Atomic enum store_access failing; /* what must succeed for it to count as recovered */
    int64_t failed_ms, recovered_ms;
    int64_t hold_down_ms; /* and for how long it must not have failed */
};

void health_report(struct store_health *health, enum store_verb verb,
                   const struct store_reply *reply);
