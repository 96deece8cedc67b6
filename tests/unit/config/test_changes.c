#include "loading.h"

#define RESTART " changed, which needs a restart"
#define HIDES "keys stored before are unreachable, so their retries run again\n"
#define MISMATCH " changed: retries of earlier requests may get 422\n"
#define ROUTE_A "[route a]\npath = /a\n"

static void assert_notices(const struct config *first, const struct config *current,
                           const struct config *next, const char *expected)
{
    struct buffer notices = {};
    config_changes(first, current, next, &notices);
    assert_slice(buffer_slice(&notices), expected);
    buffer_free(&notices);
}

static const struct {
    const char *before, *after, *notices;
} changes[] = {
    {UPSTREAM, UPSTREAM "timeout = 1\n[idempotency]\nttl = 1\n" ROUTE_A, ""},
    {UPSTREAM, UPSTREAM "[store]\ntimeout = 2000ms\ncreate_schema = yes", ""},
    {UPSTREAM, UPSTREAM "[server]\nworkers = 3", "[server] workers" RESTART "\n"},
    {UPSTREAM, UPSTREAM "[server]\nlisten = a:1", "[server] listen" RESTART "\n"},
    {UPSTREAM, UPSTREAM "[store]\nprefix = b", "[store] prefix" RESTART ": after it, " HIDES},
    {UPSTREAM, UPSTREAM "[store]\nurl = memory:", "[store] url" RESTART ": after it, " HIDES},
    {UPSTREAM "[store]\nurl = redis://:old@db", UPSTREAM "[store]\nurl = redis://:new@db",
     "[store] url" RESTART "\n"},
    {UPSTREAM ROUTE_A, UPSTREAM ROUTE_A "[idempotency]\nscope = global\ncaller = none",
     "[idempotency] scope changed: " HIDES "[idempotency] caller" MISMATCH},
    {UPSTREAM, UPSTREAM ROUTE_A "scope = global\nprevious_scope = endpoint", ""},
    {UPSTREAM, UPSTREAM ROUTE_A "key = json:/id", "[route a] key changed: " HIDES},
    {UPSTREAM, UPSTREAM ROUTE_A "key = default, header:X-Request-Key", ""},
    {UPSTREAM, UPSTREAM ROUTE_A "key = header:X-Request-Key, default",
     "[route a] key changed: " HIDES},
    {UPSTREAM ROUTE_A "key = json:/a", UPSTREAM ROUTE_A "key = json:/a + json:/b",
     "[route a] key changed: " HIDES},
    {UPSTREAM ROUTE_A "key = json:/a, json:/b", UPSTREAM ROUTE_A "key = json:/a",
     "[route a] key changed: " HIDES},
    {UPSTREAM ROUTE_A "fingerprint = none", UPSTREAM, "[idempotency] fingerprint" MISMATCH},
    {UPSTREAM ROUTE_A "key = json:/id", UPSTREAM "[route renamed]\npath = /a\nkey = json:/id", ""},
    {UPSTREAM ROUTE_A "scope = global", UPSTREAM "[route b]\npath = /*\n" ROUTE_A "scope = global",
     "[route b] scope changed: " HIDES},
};

START_TEST(a_change_gets_the_notice_that_fits)
{
    const struct config *before = load(changes[_i].before);
    assert_notices(before, before, load(changes[_i].after), changes[_i].notices);
}

START_TEST(a_restart_is_asked_for_until_the_setting_is_back)
{
    const struct config *first = load(UPSTREAM);
    const struct config *changed =
        load(UPSTREAM "[server]\nworkers = 3\n[idempotency]\ncaller=none");
    assert_notices(first, changed, changed, "[server] workers" RESTART "\n");
    assert_notices(first, changed, first, "[idempotency] caller" MISMATCH);
}

START_TEST(a_new_password_needs_no_restart)
{
    const char *text = UPSTREAM "[store]\nurl = redis://db\npassword_file = secret";
    write_file("secret", SLICE("old"));
    const struct config *first = load(text);
    write_file("secret", SLICE("new"));
    assert_notices(first, first, load(text), "");
}

#define GLOBAL "[idempotency]\nscope = global\n"
#define REFUSED " scope changed*`previous_scope = "

static const struct {
    const char *before, *after, *refusal;
} scopes[] = {
    {UPSTREAM, UPSTREAM GLOBAL, "*[idempotency]" REFUSED "endpoint`*"},
    {UPSTREAM, UPSTREAM GLOBAL "previous_scope = endpoint", nullptr},
    {UPSTREAM, UPSTREAM GLOBAL "previous_scope = NONE", nullptr},
    {UPSTREAM, UPSTREAM GLOBAL "previous_scope = endpoint, host", "*" REFUSED "endpoint`*"},
    {UPSTREAM GLOBAL "previous_scope = endpoint", UPSTREAM GLOBAL, nullptr},
    {UPSTREAM ROUTE_A "scope = global,host", UPSTREAM, "*" REFUSED "global, host`*"},
    {UPSTREAM, UPSTREAM ROUTE_A "scope = global", "*[route a]" REFUSED "endpoint`*"},
    {UPSTREAM ROUTE_A "enabled = off", UPSTREAM ROUTE_A "scope = global", nullptr},
    {UPSTREAM ROUTE_A "mode = observe", UPSTREAM ROUTE_A "scope = global", nullptr},
    {UPSTREAM, UPSTREAM GLOBAL "mode = observe", nullptr},
    {UPSTREAM, UPSTREAM GLOBAL "mode = observe\n" ROUTE_A "mode = enforce",
     "*" REFUSED "endpoint`*"},
    {UPSTREAM, UPSTREAM ROUTE_A "scope = path, METHOD", nullptr},
    {UPSTREAM, UPSTREAM GLOBAL "previous_scope = path, method", nullptr},
    {UPSTREAM ROUTE_A "scope = host, header:X-A",
     UPSTREAM ROUTE_A "scope = header:x_a, global, host", nullptr},
    {UPSTREAM ROUTE_A "scope = query:a", UPSTREAM ROUTE_A "scope = query:A",
     "*" REFUSED "query:a`*"},
    {UPSTREAM GLOBAL, UPSTREAM, "*" REFUSED "global`*"},
    {UPSTREAM GLOBAL "previous_scope = endpoint", UPSTREAM "[idempotency]\nprevious_scope = global",
     nullptr},
    {UPSTREAM GLOBAL "previous_scope = endpoint",
     UPSTREAM "[idempotency]\nscope = host\nprevious_scope = global",
     "*the move from `endpoint` is under way*"},
    {UPSTREAM,
     UPSTREAM GLOBAL "previous_scope = endpoint\n" ROUTE_A "previous_scope = global, host",
     "*[route a]" REFUSED "endpoint`*"},
};

START_TEST(a_new_scope_must_name_the_old)
{
    struct error error = {""};
    const char *refusal = scopes[_i].refusal;
    ck_assert_int_eq(config_check_change(load(scopes[_i].before), load(scopes[_i].after), &error),
                     !refusal);
    ck_assert_msg(!refusal || slice_matches(slice_of(error.text), slice_of(refusal)), "%s",
                  error.text);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("config/changes");
    TCase *tests = loading_case(suite, "changes");
    tcase_add_loop_test(tests, a_change_gets_the_notice_that_fits, 0, COUNT_OF(changes));
    tcase_add_test(tests, a_restart_is_asked_for_until_the_setting_is_back);
    tcase_add_test(tests, a_new_password_needs_no_restart);
    tcase_add_loop_test(tests, a_new_scope_must_name_the_old, 0, COUNT_OF(scopes));
    return suite;
}
