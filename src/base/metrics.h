/* The process's counters, gauges and histograms. Any thread may write or read them. */
#pragma once

#include <stdatomic.h>
#include <stdint.h>

enum metric {
    METRIC_CLIENT_CONNECTIONS,
    METRIC_UPSTREAM_CONNECTIONS,
    METRIC_PENDING_WRITES, /* results and releases that failed and are being retried */
    METRIC_UNKNOWN_KEYS,   /* keys that this process left unknown */
    METRIC_IN_DOUBT_KEYS,
    METRIC_DROPPED_RESPONSES, /* which the store would not take */
    METRIC_WRITTEN_BACK,
    METRIC_STORE_RECOVERING,
    METRIC_AUTH_CACHED,
    METRIC_AUTH_ACCEPTED,
    METRIC_AUTH_REFUSED,
    METRIC_AUTH_UNAVAILABLE,
    METRIC_SETTLE_KEEP,
    METRIC_SETTLE_RELEASE,
    METRIC_SETTLE_NONE,
    METRIC_SETTLEABLE_KEYS,
    METRIC_BLOCKED_REQUESTS,
    METRIC_STORE_ERRORS,
    METRIC_LOG_LINES_DROPPED,
    METRIC_COUNT
};

void metric_add(enum metric metric, int64_t amount);
int64_t metric_read(enum metric metric);

enum latency {
    LATENCY_STORE,    /* one operation */
    LATENCY_UPSTREAM, /* until the answer's head */
    LATENCY_COUNT
};

enum {
    LATENCY_BOUNDS = 16
};

extern const int64_t latency_bounds_us[LATENCY_BOUNDS];

struct histogram {
    _Atomic int64_t counts[LATENCY_BOUNDS + 1]; /* not cumulative; the last has no upper bound */
    _Atomic int64_t sum_us;
};

void latency_observe(enum latency latency, int64_t elapsed_us);
const struct histogram *latency_read(enum latency latency);
