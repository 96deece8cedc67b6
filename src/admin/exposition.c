#include "admin/exposition.h"

#include "base/budget.h"
#include "base/metrics.h"
#include "proxy/counters.h"

#include <inttypes.h>

struct family {
    const char *name, *type, *help;
};

/* A family with a label is several neighbouring metrics, of which the first names it. */
static const char *const labels[METRIC_COUNT] = {
    [METRIC_AUTH_CACHED] = "{result=\"cached\"}",
    [METRIC_AUTH_ACCEPTED] = "{result=\"accepted\"}",
    [METRIC_AUTH_REFUSED] = "{result=\"refused\"}",
    [METRIC_AUTH_UNAVAILABLE] = "{result=\"unavailable\"}",
    [METRIC_SETTLE_KEEP] = "{verdict=\"keep\"}",
    [METRIC_SETTLE_RELEASE] = "{verdict=\"release\"}",
    [METRIC_SETTLE_NONE] = "{verdict=\"none\"}",
};

static const struct family counted[METRIC_COUNT] = {
    [METRIC_CLIENT_CONNECTIONS] = {"client_connections", "gauge", "Open connections from clients."},
    [METRIC_UPSTREAM_CONNECTIONS] = {"upstream_connections", "gauge",
                                     "Open connections to upstreams, idle ones included."},
    [METRIC_PENDING_WRITES] = {"pending_writes", "gauge",
                               "Results and releases that the store has yet to take."},
    [METRIC_UNKNOWN_KEYS] = {"unknown_keys_total", "counter",
                             "Keys that this process left with an unknown outcome."},
    [METRIC_IN_DOUBT_KEYS] =
        {"in_doubt_keys_total", "counter",
         "Keys that this process left with an error that may have taken effect."},
    [METRIC_DROPPED_RESPONSES] =
        {"dropped_responses_total", "counter",
         "Answers left out of their records because the store would not take them."},
    [METRIC_WRITTEN_BACK] = {"written_back_total", "counter",
                             "Writes that the store had lost, and was given again."},
    [METRIC_STORE_RECOVERING] = {"store_recovering", "gauge",
                                 "Whether new keys wait for the store to get lost writes back."},
    [METRIC_AUTH_CACHED] = {"auth_total", "counter",
                            "Requests that needed auth_url, by its answer."},
    [METRIC_SETTLE_KEEP] = {"settle_total", "counter", "Questions to settle_url, by its verdict."},
    [METRIC_SETTLEABLE_KEYS] = {"settleable_keys_total", "counter",
                                "Keys left unknown or in doubt for settle_url to settle."},
    [METRIC_BLOCKED_REQUESTS] = {"blocked_requests_total", "counter",
                                 "Requests with an unknown outcome that settle_url cannot settle."},
    [METRIC_STORE_ERRORS] = {"store_errors_total", "counter", "Store operations that failed."},
    [METRIC_LOG_LINES_DROPPED] = {"log_lines_dropped_total", "counter",
                                  "Log lines that standard error did not take in time."},
};

static const struct family timed[LATENCY_COUNT] = {
    [LATENCY_STORE] = {"store_duration_seconds", "histogram", "Time for one store operation."},
    [LATENCY_UPSTREAM] = {"upstream_duration_seconds", "histogram",
                          "Time until the head of the upstream's answer."},
};

static void write_family(struct buffer *out, struct family family)
{
    buffer_printf(out, "# HELP idemproxy_%s %s\n# TYPE idemproxy_%s %s\n", family.name, family.help,
                  family.name, family.type);
}

static void write_single(struct buffer *out, struct family family, int64_t value)
{
    write_family(out, family);
    buffer_printf(out, "idemproxy_%s %" PRId64 "\n", family.name, value);
}

static void write_gauge(struct buffer *out, const char *name, int64_t value, const char *help)
{
    write_single(out, (struct family){name, "gauge", help}, value);
}

static void write_label_value(struct buffer *out, const char *text)
{
    for (; *text; text++) {
        if (*text == '"' || *text == '\\')
            buffer_add_byte(out, '\\');
        buffer_add_byte(out, *text);
    }
}

/* Zeros too: rate() cannot see the first increase of a series that was absent before. */
static void write_outcomes(struct buffer *out, const char *name, const char *route,
                           const char *label, const _Atomic int64_t *counts, enum outcome end)
{
    for (enum outcome outcome = 0; outcome < end; outcome++) {
        buffer_printf(out, "idemproxy_%s{route=\"", name);
        write_label_value(out, route);
        struct slice value = outcome_name(outcome);
        buffer_printf(out, "\",%s=\"%.*s\"} %" PRId64 "\n", label, SLICE_ARGS(value),
                      atomic_load(&counts[outcome]));
    }
}

static void write_requests(struct buffer *out)
{
    const struct route_counters *first = route_counters_first();
    write_family(out, (struct family){"requests_total", "counter", "Requests, by how they ended."});
    for (const struct route_counters *each = first; each; each = each->next)
        write_outcomes(out, "requests_total", each->route, "outcome", each->counts, OUTCOME_COUNT);

    write_family(out, (struct family){"observed_total", "counter",
                                      "Requests in observe mode, by how they would have ended."});
    for (const struct route_counters *each = first; each; each = each->next)
        write_outcomes(out, "observed_total", each->route, "would", each->observed,
                       OUTCOME_OBSERVED);
}

static void write_histogram(struct buffer *out, struct family family,
                            const struct histogram *histogram)
{
    write_family(out, family);
    int64_t count = 0;
    for (int i = 0; i < LATENCY_BOUNDS; i++) {
        count += histogram->counts[i];
        buffer_printf(out, "idemproxy_%s_bucket{le=\"%g\"} %" PRId64 "\n", family.name,
                      (double)latency_bounds_us[i] / 1e6, count);
    }
    count += histogram->counts[LATENCY_BOUNDS];
    buffer_printf(out, "idemproxy_%s_bucket{le=\"+Inf\"} %" PRId64 "\n", family.name, count);
    buffer_printf(out, "idemproxy_%s_sum %.6f\n", family.name, (double)histogram->sum_us / 1e6);
    buffer_printf(out, "idemproxy_%s_count %" PRId64 "\n", family.name, count);
}

static void write_upstream_health(struct buffer *out, const struct health_checks *checks)
{
    write_family(out, (struct family){"upstream_healthy", "gauge",
                                      "0 while an address fails its health_path, else 1."});
    for (size_t i = 0; i < checks->count; i++) {
        const struct health *health = checks->results[i];
        buffer_add(out, SLICE("idemproxy_upstream_healthy{upstream=\""));
        write_label_value(out, health->upstream);
        buffer_add(out, SLICE("\",address=\""));
        write_label_value(out, health->address.text);
        buffer_printf(out, "\"} %d\n", !health->is_failing);
    }
}

static void write_daemon(struct buffer *out, const struct daemon_state *daemon)
{
    write_gauge(out, "buffered_bytes", (int64_t)budget_used(),
                "Bytes of bodies and pending writes that are held.");
    write_gauge(out, "max_buffered_bytes", daemon->config->max_buffered,
                "The max_buffered setting.");
    write_gauge(out, "max_client_connections", daemon->config->front.max_connections,
                "The max_connections setting, lowered to fit the file limit.");
    write_gauge(out, "draining", daemon->draining, "Whether the process is stopping.");
    write_gauge(out, "last_reload_successful", !daemon->reload_failed,
                "Whether the last reload, if there was one, took effect.");
    write_gauge(out, "last_reload_success_timestamp_seconds", daemon->configured_ms / 1000,
                "When the running configuration was loaded.");
    write_gauge(out, "start_timestamp_seconds", daemon->started_ms / 1000,
                "When the process started.");
    write_family(out, (struct family){"build_info", "gauge", "Always 1; see the label."});
    buffer_add(out, SLICE("idemproxy_build_info{version=\"" IDEMPROXY_VERSION "\"} 1\n"));
}

void exposition_write(struct buffer *out, const struct daemon_state *daemon,
                      int64_t own_connections)
{
    const char *name = "";
    write_requests(out);
    for (enum metric metric = 0; metric < METRIC_COUNT; metric++) {
        int64_t own = metric == METRIC_CLIENT_CONNECTIONS ? own_connections : 0;
        if (counted[metric].name) {
            name = counted[metric].name;
            write_family(out, counted[metric]);
        }
        buffer_printf(out, "idemproxy_%s%s %" PRId64 "\n", name,
                      labels[metric] ? labels[metric] : "", metric_read(metric) - own);
    }
    for (enum latency latency = 0; latency < LATENCY_COUNT; latency++)
        write_histogram(out, timed[latency], latency_read(latency));
    write_upstream_health(out, &daemon->health_checks);
    write_daemon(out, daemon);
}
