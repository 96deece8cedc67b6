#include "loading.h"

#include "config/value.h"
#include "engine/status_rules.h"

#include <stdio.h>

#define IDEMPOTENCY UPSTREAM "[idempotency]\n"

START_TEST(the_defaults_are_the_safe_ones)
{
    const struct config *config = load(UPSTREAM);
    const struct policy *policy = &default_route(config)->policy;
    ck_assert(policy->enabled && policy->status_headers);
    ck_assert(!policy->required && !policy->pass_on_store_error && !config->store.allow_eviction);
    ck_assert_int_eq(policy->ttl_ms, 24 * HOUR);
    ck_assert_int_eq(policy->processing_ttl_ms, 24 * HOUR);
    ck_assert_int_eq(policy->lease_ms, 10 * SECOND);
    ck_assert_int_eq(policy->max_request_body, 32 * MIB);
    assert_slice(policy->replay_headers.items[0], "*");
    ck_assert_int_eq(default_route(config)->timeout_ms, 60 * SECOND);
    ck_assert_int_eq(config->store.replicas, STORE_REPLICAS_AUTO);
    ck_assert_int_eq(config->workers, WORKERS_AUTO);
    ck_assert_int_eq(config->access_log, ACCESS_LOG_GUARDED);
    ck_assert_int_eq(config->log_level, LOG_LEVEL_INFO);
    ck_assert(strcmp(endpoint_format(config->listen.items).text, "127.0.0.1:8080") == 0);
    ck_assert_uint_eq(config->admin_listen.count, 0);
}

static const struct {
    int status;
    const char *header;
    enum settlement settlement;
    bool in_doubt;
} answers[] = {
    {201, "Retry-After", SETTLEMENT_KEEP, false},
    {406, "Vary", SETTLEMENT_KEEP, false},
    {408, "Retry-After", SETTLEMENT_KEEP, true},
    {500, "Retry-After", SETTLEMENT_KEEP, true},
    {503, "Server", SETTLEMENT_KEEP, true},
    {599, "Server", SETTLEMENT_KEEP, true},
    {500, "Idempotency-Record", SETTLEMENT_KEEP, false},
    {503, "retry-after", SETTLEMENT_RELEASE, false},
    {499, "WWW-Authenticate", SETTLEMENT_RELEASE, false},
    {503, "Via", SETTLEMENT_UNKNOWN, false},
};

START_TEST(by_default_an_error_is_kept_in_doubt)
{
    const struct policy *policy = &default_route(load(UPSTREAM))->policy;
    struct slice name = slice_of(answers[_i].header);
    struct header line = {.name = name, .value = SLICE("keep"), .kind = header_kind_of(name)};
    struct response response = {.status = answers[_i].status, .headers = {&line, 1, 1}};
    struct judgement judgement = judge_response(policy, &(struct request){}, &response);
    ck_assert_int_eq(judgement.settlement, answers[_i].settlement);
    ck_assert_int_eq(judgement.in_doubt, answers[_i].in_doubt);
}

START_TEST(the_word_default_is_the_built_in_list_and_is_printed_in_full)
{
    const char *printed =
        text_from(config_print,
                  load(IDEMPOTENCY "unknown_statuses = 500\n"
                                   "methods = Default, put, get : Optional\nkey = json:/id, "
                                   "default\ncaller = default\nrelease_statuses = default, 5xx\n"
                                   "[route a]\npath = /a\nunknown_statuses = 409, default"));
    assert_contains(printed, "methods = POST, PATCH, DELETE, PUT:optional, PUT, GET:optional\n");
    assert_contains(printed, "key = json:/id, header:Idempotency-Key, header:X-Idempotency-Key, ");
    assert_contains(printed, "caller = host, ");
    assert_contains(printed, ", 503+Retry-After, 5xx\n");
    assert_contains(printed, "unknown_statuses = 409, 502, 504, 520, 524, 503+Via\n");
}

static const struct {
    const char *ttl, *size, *on;
    int64_t ms, bytes;
    bool is_on;
} amounts[] = {
    {"250ms", "0", "on", 250, 0, true},
    {"90", "512", "OFF", 90 * SECOND, 512, false},
    {"1.5s", "2K", "True", 1500, 2 * KIB, true},
    {"15 m", "64 KiB", "false", 15 * MINUTE, 64 * KIB, false},
    {"0.25H", "1.5mib", "yes", 15 * MINUTE, 1536 * KIB, true},
    {"4d", "8m", "no", 4 * DAY, 8 * MIB, false},
    {"3650d", "0.25G", "1", 3650 * DAY, 256 * MIB, true},
    {"010s", "10B", "0", 10 * SECOND, 10, false},
};

START_TEST(durations_sizes_and_switches_are_read)
{
    char text[256];
    snprintf(text, sizeof text, IDEMPOTENCY "ttl = %s\nmax_stored_response = %s\nrequired = %s",
             amounts[_i].ttl, amounts[_i].size, amounts[_i].on);
    const struct policy *policy = &default_route(load(text))->policy;
    ck_assert_int_eq(policy->ttl_ms, amounts[_i].ms);
    ck_assert_int_eq(policy->max_stored_response, amounts[_i].bytes);
    ck_assert_int_eq(policy->required, amounts[_i].is_on);
}

static const struct {
    const char *text, *message;
} refusals[] = {
    {IDEMPOTENCY "ttl = 0", "test.ini:4: ttl: 0 is out of range: it takes 1ms to 3650d"},
    {IDEMPOTENCY "processing_ttl = 0s", "out of range"},
    {IDEMPOTENCY "lease = 0", "out of range"},
    {IDEMPOTENCY "ttl = 99999999999999999999d", "out of range"},
    {IDEMPOTENCY "ttl = 9223372036854775807", "out of range"},
    {IDEMPOTENCY "ttl = -1", "is not a duration"},
    {IDEMPOTENCY "ttl = 1M", "is not a duration"},
    {IDEMPOTENCY "ttl = 1h30m", "is not a duration"},
    {IDEMPOTENCY "ttl = 86.400", "is not a duration"},
    {IDEMPOTENCY "ttl = 86,400", "is not a duration"},
    {IDEMPOTENCY "ttl =", "ttl: needs a value"},
    {IDEMPOTENCY "caller = ; none", "caller: needs a value"},
    {IDEMPOTENCY "caller = tls:client", "only with [server] tls_client_ca"},
    {IDEMPOTENCY "caller = host, tls:client", "test.ini:4: caller: tls:client tells"},
    {IDEMPOTENCY "scope = endpoint, tls:client", "test.ini:4: scope: tls:client tells"},
    {IDEMPOTENCY "key = header:A + tls:client", "test.ini:4: key: tls:client tells"},
    {IDEMPOTENCY "methods = ,", "methods: needs a value"},
    {IDEMPOTENCY "methods = POST PUT", "with commas between"},
    {IDEMPOTENCY "methods = all", "is not a method"},
    {IDEMPOTENCY "methods = *", "is not a method"},
    {IDEMPOTENCY "methods = PUT:maybe", "only :optional may follow"},
    {IDEMPOTENCY "methods = PUT:", "only :optional may follow"},
    {IDEMPOTENCY "methods = :optional", "is not a method"},
    {IDEMPOTENCY "methods = default:optional", "is not a method"},
    {IDEMPOTENCY "required = maybe", "neither on nor off"},
    {IDEMPOTENCY "on_store_error = open", "not one of: reject, pass"},
    {IDEMPOTENCY "max_request_body = 1MB", "is not a size such as"},
    {IDEMPOTENCY "release_statuses = 2xx", "each retry would run it again"},
    {IDEMPOTENCY "release_statuses = 500, 202", "each retry would run it again"},
    {IDEMPOTENCY "release_statuses = 6xx", "out of range"},
    {IDEMPOTENCY "unknown_statuses = 50x", "is not a status"},
    {IDEMPOTENCY "unknown_statuses = none, 502", "is not a status"},
    {IDEMPOTENCY "unknown_statuses = none, default", "none by itself"},
    {IDEMPOTENCY "unknown_statuses = self-redirect+Via", "is not a status"},
    {IDEMPOTENCY "unknown_statuses = Via+503", "is not a status"},
    {IDEMPOTENCY "unknown_statuses = 503+", "must follow the +"},
    {IDEMPOTENCY "unknown_statuses = 503+Server: envoy", "without a value"},
    {IDEMPOTENCY "unknown_statuses = 503+Via+Server", "one header's whole name"},
    {IDEMPOTENCY "unknown_statuses = 503+X-Envoy-*", "one header's whole name"},
    {IDEMPOTENCY "release_statuses = 202+Retry-After", "each retry would run it again"},
    {IDEMPOTENCY "replay_headers = ETag Location", "put commas between"},
    {IDEMPOTENCY "cors_origins = app.example.com", "is not * or an origin"},
    {IDEMPOTENCY "cors_origins = https://app.example.com/shop", "is not * or an origin"},
    {IDEMPOTENCY "key = Idempotency-Key", "test.ini:4: key: \"Idempotency-Key\" is not a selector"},
    {IDEMPOTENCY "max_request_body = 31MiB\n[server]\nmax_buffered = 40MiB",
     "test.ini:4: max_request_body: max_buffered = 40MiB admits no body over 30MiB"},
    {"[upstream]\nurl = http://app/api", "test.ini:2: url: remove \"/api\""},
    {"[upstream]\nurl = app:3000", "must start with http://"},
    {"[upstream]\nurl = http://me:secret@app", "url: an upstream's URL cannot hold a user"},
    {"[upstream]\nurl = http://127.0.0.1:8080", "where the proxy itself listens"},
    {"[upstream]\nurl = http://localhost:8080", "where the proxy itself listens"},
    {UPSTREAM "[server]\nlisten = 0.0.0.0:3000", "where the proxy itself listens"},
    {"[upstream]\nurl = https://app\nca_file = absent.pem", "test.ini:3: ca_file: "},
    {UPSTREAM "host_header = a b", "is not a host name"},
    {UPSTREAM "max_connections = 0", "it takes 1 to 10000000, or none"},
    {UPSTREAM "[upstream b]", "test.ini:3: [upstream b] needs a url"},
    {UPSTREAM "[server]\nlisten = 8080", "test.ini:4: listen: \"8080\" is not host:port"},
    {UPSTREAM "[server]\nlisten = off", "there is no tls_listen"},
    {UPSTREAM "[server]\nlisten = a:1, a:1", "a:1 is listened on twice"},
    {UPSTREAM "[admin]\nlisten = 127.0.0.1:8080", "test.ini:4: listen: 127.0.0.1:8080 is listened"},
    {UPSTREAM "[server]\ntls_listen = a:1", "test.ini:4: tls_listen: needs tls_cert and tls_key"},
    {UPSTREAM "[server]\ntls_cert = a.pem", "tls_cert: needs tls_key"},
    {UPSTREAM "[server]\ntls_cert = a.pem\ntls_key = a.key", "a.pem"},
    {UPSTREAM "[idempotency]\ndocs_url = example.com", "test.ini:4: docs_url: "},
    {UPSTREAM "[idempotency]\ndocs_url = https://a/>b", "test.ini:4: docs_url: "},
    {UPSTREAM "[server]\ntrusted_proxies = 10.0.0.0/33", "test.ini:4: trusted_proxies: "},
    {UPSTREAM "[store]\nurl = mysql://db", "test.ini:4: a store URL starts with"},
    {UPSTREAM
     "[store]\nurl = postgres://db\nprefix = a_prefix_that_leaves_no_room_for_the_tables_own_name",
     "test.ini:5: prefix is too long"},
    {UPSTREAM "[store]\nurl = rediss://db\nprefix = a\nca_file = absent.pem", "test.ini:6: "},
    {UPSTREAM "[store]\nprefix = a\nurl = redis://db/x", "test.ini:5: the database"},
    {UPSTREAM "[store]\nca_file = ca.pem", "test.ini:4: ca_file: the embedded store has no use"},
    {UPSTREAM "[store]\nurl_file =", "test.ini:4: url_file: is empty"},
    {UPSTREAM "[store]\nurl =", "test.ini:4: url: is empty"},
    {UPSTREAM "[store]\nurl = memory:\nmax_size = none", "needs a limit"},
    {UPSTREAM "[store]\nurl = postgres://db\nmax_size = 1G", "test.ini:5: max_size: this store"},
    {UPSTREAM "[store]\nreplicas = 1", "test.ini:4: replicas: only a Redis store"},
};

START_TEST(a_value_that_cannot_work_is_refused)
{
    assert_refused(refusals[_i].text, refusals[_i].message);
}

START_TEST(the_default_body_limit_follows_a_small_budget)
{
    const struct config *config =
        load(UPSTREAM "[server]\nmax_buffered = 8MiB\n[route a]\npath=/a");
    ck_assert_int_eq(config->routes[0].policy.max_request_body, 6 * MIB);
    ck_assert_int_eq(default_route(config)->policy.max_request_body, 6 * MIB);
}

START_TEST(a_mistyped_method_gets_a_warning)
{
    ck_assert_str_eq(text_from(config_warnings, load(IDEMPOTENCY "methods = psot, put, MKCOL")),
                     "test.ini:4: methods has PSOT; did you mean POST?\n");
}

START_TEST(a_setting_without_effect_gets_a_warning)
{
    assert_contains(text_from(config_warnings, load(UPSTREAM "ca_file = ca.pem")),
                    "test.ini:3: ca_file has no effect");
    assert_contains(
        text_from(config_warnings,
                  load(IDEMPOTENCY "fingerprint = body\nfingerprint_ignore = json:/at")),
        "test.ini:5: fingerprint_ignore has no effect");
    const struct config *inherited = load(IDEMPOTENCY "fingerprint_ignore = json:/at\n"
                                                      "[route a]\npath = /a\nfingerprint = none");
    ck_assert_str_eq(text_from(config_warnings, inherited), "");
}

START_TEST(upstream_urls_become_endpoints)
{
    const struct upstream_settings *upstream =
        load("[upstream]\nurl = http://app/, HTTPS://[::1], unix:/run/app.sock")->upstreams;
    ck_assert_uint_eq(upstream->endpoints.count, 3);
    ck_assert(strcmp(endpoint_format(&upstream->endpoints.items[0]).text, "app:80") == 0);
    ck_assert(strcmp(endpoint_format(&upstream->endpoints.items[1]).text, "[::1]:443") == 0);
    ck_assert(!upstream->endpoints.items[0].tls && upstream->endpoints.items[1].tls);
    ck_assert(upstream->endpoints.items[2].is_unix);
    ck_assert_ptr_nonnull(upstream->tls);
}

START_TEST(origins_take_the_form_that_browsers_send)
{
    struct slices origins =
        default_route(load(IDEMPOTENCY "cors_origins = https://App.test:443/, http://a.test:8080"))
            ->policy.cors_origins;
    assert_slice(origins.items[0], "https://app.test");
    assert_slice(origins.items[1], "http://a.test:8080");
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("config/values");
    TCase *tests = loading_case(suite, "values");
    tcase_add_test(tests, the_defaults_are_the_safe_ones);
    tcase_add_loop_test(tests, by_default_an_error_is_kept_in_doubt, 0, COUNT_OF(answers));
    tcase_add_test(tests, the_word_default_is_the_built_in_list_and_is_printed_in_full);
    tcase_add_loop_test(tests, durations_sizes_and_switches_are_read, 0, COUNT_OF(amounts));
    tcase_add_loop_test(tests, a_value_that_cannot_work_is_refused, 0, COUNT_OF(refusals));
    tcase_add_test(tests, the_default_body_limit_follows_a_small_budget);
    tcase_add_test(tests, a_mistyped_method_gets_a_warning);
    tcase_add_test(tests, a_setting_without_effect_gets_a_warning);
    tcase_add_test(tests, upstream_urls_become_endpoints);
    tcase_add_test(tests, origins_take_the_form_that_browsers_send);
    return suite;
}
