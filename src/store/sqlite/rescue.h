/* Keeps the records where the next start will look for them, when someone removes or replaces the
 * files under a running daemon. */
#pragma once

#include "store/sqlite/database.h"

/* Zeroed at first. */
struct rescue {
    struct error failure; /* of the last attempt; else empty */
    int64_t next_attempt_ms;
    bool is_hopeless;
};

/* Puts the files back if need be, which may replace `*database`. Returns why a write would not
 * outlast a restart, or null. */
const char *rescue_if_needed(struct rescue *rescue, struct database **database);
