#include "base/clock.h"
#include "base/metrics.h"
#include "http/grpc.h"
#include "http/provenance.h"
#include "proxy/exchange.h"

enum {
    LONGEST_FIELD = 1024,
    SHORT_ID_SIZE = 64,
    CLIENT_LEFT_STATUS = 499 /* as nginx logs it */
};

void report_cause(struct exchange *exchange, const char *cause)
{
    exchange->report.cause = arena_copy(&exchange->arena, slice_of(cause)).data;
}

void report_client_failure(struct exchange *exchange, const struct stream_failure *failure)
{
    struct report *report = &exchange->report;
    report->client_cause = arena_copy(&exchange->arena, slice_of(failure->detail)).data;
    if (failure->refusal) {
        report->status = failure->refusal->status;
        report->code = failure->refusal->code;
    }
}

struct slice report_attempt(struct exchange *exchange, const struct token *attempt)
{
    return exchange->report.attempt = token_text(attempt, &exchange->arena);
}

struct slice report_short_id(const struct exchange *exchange)
{
    return slice_first(exchange->request_id, SHORT_ID_SIZE);
}

struct slice report_request_id(const struct exchange *exchange)
{
    return slice_first(exchange->request_id, LONGEST_FIELD);
}

struct slice report_record_id(const struct exchange *exchange, char hex[2 * STORE_ID_SIZE])
{
    const struct identity *identity = exchange->claims.identities[exchange->claims.found_in];
    return identity ? text_hex(identity->id.bytes, STORE_ID_SIZE, hex) : SLICE("");
}

static struct slice optional(const char *text)
{
    return slice_of(text ? text : "");
}

/* With three decimals. */
static struct slice format_ms(int64_t us, char space[TEXT_NUMBER_SIZE + 4])
{
    struct slice whole = text_number((uint64_t)us / 1000, space);
    char *end = space + TEXT_NUMBER_SIZE - 1;
    *end++ = '.';
    for (int unit = 100; unit; unit /= 10)
        *end++ = (char)('0' + us / unit % 10);
    return (struct slice){whole.data, whole.size + 4};
}

static void write_access_line(const struct exchange *exchange)
{
    char id[2 * STORE_ID_SIZE], status[TEXT_NUMBER_SIZE], duration[TEXT_NUMBER_SIZE + 4];
    const struct report *report = &exchange->report;
    const struct cidrs *trusted = &exchange->generation->config->trusted_proxies;
    int status_code = report->status ? report->status : CLIENT_LEFT_STATUS;
    int64_t ended_us = report->ended_us ? report->ended_us : clock_us();
    bool is_observed = report->outcome == OUTCOME_OBSERVED;
    bool has_unguarded_method = is_observed && exchange->observation->has_unguarded_method;
    const struct log_field fields[] = {
        {SLICE("outcome"), outcome_name(report->outcome), false},
        {SLICE("would"), is_observed ? outcome_name(report->would) : SLICE(""), false},
        {SLICE("code"), optional(report->code), false},
        {SLICE("id"), report_record_id(exchange, id), false},
        {SLICE("attempt"), report->attempt, false},
        {SLICE("request_id"), report_request_id(exchange), false},
        {SLICE("trace_id"), request_trace_id(&exchange->request), false},
        {SLICE("client"), request_client(&exchange->request, trusted), false},
        {SLICE("route"), slice_of(exchange->route->name), false},
        {SLICE("method"), slice_first(exchange->request.method, LONGEST_FIELD), false},
        {SLICE("path"), slice_first(exchange->request.path, LONGEST_FIELD), false},
        {SLICE("status"), text_number((uint64_t)status_code, status), true},
        {SLICE("grpc_status"), report->grpc_status, true},
        {SLICE("duration_ms"), format_ms(ended_us - report->started_us, duration), true},
        {SLICE("auth"), optional(report->auth), false},
        {SLICE("verdict"), optional(report->verdict), false},
        {SLICE("differs"), report->differs, false},
        {SLICE("key_like"), report->key_like, false},
        {SLICE("unguarded_method"), has_unguarded_method ? SLICE("true") : SLICE(""), true},
        {SLICE("cause"), optional(report->cause ? report->cause : report->client_cause), false},
    };
    log_fields(SLICE("request"), fields, COUNT_OF(fields));
}

void report_exchange(struct exchange *exchange)
{
    if (exchange->report.is_written)
        return;
    exchange->report.is_written = true;
    struct route_counters *counters = exchange->generation->counters[exchange->route->index];
    bool is_observed = exchange->report.outcome == OUTCOME_OBSERVED;
    counters->counts[exchange->report.outcome]++;
    if (is_observed)
        counters->observed[exchange->report.would]++;
    if (exchange->report.outcome == OUTCOME_UNKNOWN && !exchange->report.may_settle)
        metric_add(METRIC_BLOCKED_REQUESTS, 1);

    enum access_log lines = exchange->generation->config->access_log;
    if (lines == ACCESS_LOG_ALL ||
        (lines == ACCESS_LOG_GUARDED && (is_observed || exchange->mode != MODE_PASS)))
        write_access_line(exchange);
}

void report_settlement(const struct exchange *exchange)
{
    const struct run *run = &exchange->run;
    char hex[2 * STORE_ID_SIZE];
    if (run->judgement.settlement == SETTLEMENT_UNKNOWN) {
        struct slice id = report_record_id(exchange, hex);
        log_warn("key %.*s is now unknown: %s", SLICE_ARGS(id),
                 run->end == RUN_ANSWERED ? "its status is in unknown_statuses"
                                          : exchange->report.cause);
    } else if (exchange->report.is_written) {
        struct slice id = report_record_id(exchange, hex);
        log_info("key %.*s got a late answer, with status %d", SLICE_ARGS(id),
                 run->response.status);
    }
}

void report_grpc_status(struct exchange *exchange, const struct headers *lines)
{
    enum grpc_status status = exchange->is_grpc ? grpc_read_status(lines) : GRPC_NO_STATUS;
    if (status != GRPC_NO_STATUS)
        exchange->report.grpc_status =
            text_number((uint64_t)status, arena_alloc(&exchange->arena, TEXT_NUMBER_SIZE));
}

void report_verdict(const struct exchange *exchange, enum settlement settlement)
{
    char hex[2 * STORE_ID_SIZE];
    struct slice id = report_record_id(exchange, hex);
    log_info("settle_url settled the key %.*s: the attempt %.*s %s", SLICE_ARGS(id),
             SLICE_ARGS(exchange->report.attempt),
             settlement == SETTLEMENT_KEEP ? "took effect" : "never will take effect");
}

void report_refused_head(const struct generation *generation, int status, const char *code)
{
    const struct config *config = generation->config;
    generation->counters[config->route_count - 1]->counts[OUTCOME_REJECTED]++;
    if (config->access_log != ACCESS_LOG_ALL)
        return;

    char digits[TEXT_NUMBER_SIZE];
    const struct log_field fields[] = {
        {SLICE("outcome"), outcome_name(OUTCOME_REJECTED), false},
        {SLICE("code"), slice_of(code), false},
        {SLICE("status"), text_number((uint64_t)status, digits), true},
    };
    log_fields(SLICE("request"), fields, COUNT_OF(fields));
}
