/* Asks every address of the upstreams that have a `health_path`. A daemon has one set of checks. */
#pragma once

#include "base/loop.h"
#include "upstream/health.h"

/* Zeroed, it checks nothing. */
struct health_checks {
    struct health **results; /* one for each address, with those of one upstream together */
    struct health_check *items;
    size_t count;
};

/* Replaces the checks, and borrows the upstreams until the next call. Addresses that stay keep
 * their health. */
void health_checks_configure(struct health_checks *checks, struct loop *loop,
                             const struct upstream_settings *upstreams, size_t upstream_count);

void health_checks_free(struct health_checks *checks);
