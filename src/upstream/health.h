/* What `health_path` has shown of one address of one upstream. It holds for all workers, and across
 * reloads. Workers read `is_failing`, and the rest is the main thread's. */
#pragma once

#include "upstream/settings.h"

struct health {
    _Atomic bool is_failing;
    bool is_known;
    unsigned contrary_results; /* in a row */
    struct error failure;      /* the latest */

    const char *upstream; /* its name */
    struct endpoint_text address;
    struct health *next;
};

/* Finds or adds. It lasts as long as the process. */
struct health *health_for(const struct upstream_settings *upstream,
                          const struct endpoint *endpoint);

/* Takes a check's result, and logs any change. `failure` is null if it passed. */
void health_note(struct health *health, const char *failure);

/* For an address that is no longer checked. */
void health_forget(struct health *health);
