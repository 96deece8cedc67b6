#include "base/metrics.h"

const int64_t latency_bounds_us[LATENCY_BOUNDS] = {
    250,    500,    1000,   2500,    5000,    10000,   25000,    50000,
    100000, 250000, 500000, 1000000, 2500000, 5000000, 15000000, 60000000};

static _Atomic int64_t values[METRIC_COUNT];
static struct histogram histograms[LATENCY_COUNT];

void metric_add(enum metric metric, int64_t amount)
{
    values[metric] += amount;
}

int64_t metric_read(enum metric metric)
{
    return values[metric];
}

void latency_observe(enum latency latency, int64_t elapsed_us)
{
    int bucket = 0;
    while (bucket < LATENCY_BOUNDS && elapsed_us > latency_bounds_us[bucket])
        bucket++;
    histograms[latency].counts[bucket]++;
    histograms[latency].sum_us += elapsed_us;
}

const struct histogram *latency_read(enum latency latency)
{
    return &histograms[latency];
}
