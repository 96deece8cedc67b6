#include "base/memory.h"
#include "sample.h"
#include "unit.h"

#include <stdio.h>

static const struct {
    enum selector_use use;
    const char *text, *cause;
} refused[] = {
    {SELECT_KEY, "", "empty"},
    {SELECT_KEY, "none", "not a selector"},
    {SELECT_KEY, "Idempotency-Key", "use header:NAME"},
    {SELECT_KEY, "header:", "a name must follow"},
    {SELECT_KEY, "header:A B", "not the name of a header"},
    {SELECT_KEY, "header:Content-Length", "connection"},
    {SELECT_KEY, "header:A +", "not a selector"},
    {SELECT_KEY, "json:id", "starts with a slash"},
    {SELECT_KEY, "json:/a~", "~0"},
    {SELECT_CALLER, "json:/a json:/b", "comma"},
    {SELECT_CALLER, "cookie:a=b", "not the name of a cookie"},
    {SELECT_CALLER, "json:/a\tjson:/b", "comma"},
    {SELECT_CALLER, "query:a;query:b", "comma"},
    {SELECT_CALLER, "cookie:session host", "not the name of a cookie"},
    {SELECT_CALLER, "cookie:\"session\"", "without quotes"},
    {SELECT_CALLER, "cookie:logged_in_*", "wildcard only in a header"},
    {SELECT_IGNORED, "query:utm_*", "wildcard only in a header"},
    {SELECT_IGNORED, "json:/items/*/at", "wildcard only in a header"},
    {SELECT_CALLER, "none, host", "alone"},
    {SELECT_CALLER, "endpoint", "not a selector"},
    {SELECT_CALLER, " , ", "empty"},
    {SELECT_SCOPE, "endpoint, global", "either"},
    {SELECT_SCOPE, "host + path", "only in a key"},
    {SELECT_FINGERPRINT, "requests", "request, none"},
    {SELECT_IGNORED, "header:Date", "cannot be ignored"},
    {SELECT_IGNORED, "query", "cannot be ignored"},
};

START_TEST(a_bad_list_is_refused_with_its_cause)
{
    struct arena arena = {};
    struct selectors selectors;
    struct error error;
    ck_assert(
        !selectors_parse(&selectors, refused[_i].use, slice_of(refused[_i].text), &arena, &error));
    ck_assert_msg(strstr(error.text, refused[_i].cause), "%s", error.text);
    arena_free(&arena);
}

/* Under the selector, `a` is the same as `same` and differs from `other`. */
static const struct {
    const char *selector;
    struct sample a, same, other;
} cases_by_selector[] = {
    {"header:X-T", {.lines = "X-T: 1"}, {.lines = "A: 2\nx-t: 1"}, {.lines = "X-T: 2"}},
    {"header:X-T", {.lines = "A: 1"}, {.lines = "A: 2"}, {.lines = "X-T:"}},
    {"header:X-T", {.lines = "X_T: 1"}, {.lines = "x_t: 1"}, {.lines = "X_T: 2"}},
    {"header:X-*",
     {.lines = "X-A: 1\nX-B: 2"},
     {.lines = "X-B: 2\nX-A: 1"},
     {.lines = "X-A: 2\nX-B: 1"}},
    {"header:X-*",
     {.lines = "X-A: 1\nX-B: 0\nX-A: 2"},
     {.lines = "X-A: 1\nX-A: 2\nX-B: 0"},
     {.lines = "X-A: 2\nX-B: 0\nX-A: 1"}},
    {"query:t", {.target = "/?t=1&t=2"}, {.target = "/?t=%31&u&t=2"}, {.target = "/?t=2&t=1"}},
    {"query:t", {.target = "/"}, {.target = "/?T=1"}, {.target = "/?t="}},
    {"cookie:s",
     {.lines = "Cookie: s=1"},
     {.lines = "Cookie: a=2;s=1"},
     {.lines = "Cookie: s=1; s=2"}},
    {"cookie:s",
     {.lines = "Cookie: s=\"a;b\""},
     {.lines = "Cookie: a=1; s=\"a;b\""},
     {.lines = "Cookie: s=\"a;c\""}},
    {"form:t",
     {.type = FORM, .body = "t=1"},
     {.type = MULTIPART, .body = FIELD("t", "1") END},
     {.type = FORM, .body = "t=2"}},
    {"json:/t",
     {.body = "{\"t\":{\"a\":1,\"b\":2}}"},
     {.body = "{\"u\":0,\"t\":{\"b\":2,\"a\":1.0}}"},
     {.body = "{\"t\":{\"a\":1}}"}},
    {"json:/t", {.body = "{\"t\":1}"}, {.body = "{\"t\":10e-1}"}, {.body = "{\"t\":\"1\"}"}},
    {"json:/t", {.body = ""}, {.body = "{\"t\":null}"}, {.body = "{\"t\":\"\"}"}},
    {"json:/a, json:/b",
     {.body = "{\"a\":1}"},
     {.body = "{\"a\":1,\"c\":1}"},
     {.body = "{\"b\":1}"}},
    {"host", {.host = "a.example"}, {.host = "A.Example:80"}, {.host = "b.example"}},
    {"method", {.method = "PUT"}, {.method = "put", .target = "/x"}, {.method = "PATCH"}},
    {"path", {.target = "/a/b"}, {.target = "/%61//c/../b/?q"}, {.target = "/a%2Fb"}},
    {"query", {.target = "/?a=1&b=2"}, {.target = "/x?b=2&a=1"}, {.target = "/?a=1"}},
    {"body", {.type = JSON, .body = "[1]"}, {.type = JSON, .body = "[ 1 ]"}, {.body = "[1]"}},
    {"tls:client", {.certificate = 1}, {.certificate = 1, .host = "b"}, {.certificate = 2}},
};

static struct sample in_option(struct sample sample, int option, const char *selector)
{
    /* With a header that is always there, so that the caller never falls back on the default. */
    static char caller[64];
    snprintf(caller, sizeof caller, "%s, header:Idempotency-Key", selector);
    sample.scope = option == 0 ? selector : "global";
    sample.caller = option == 1 ? caller : "none";
    sample.fingerprint = option == 2 ? selector : "none";
    return sample;
}

START_TEST(each_selector_works_in_scope_caller_and_fingerprint)
{
    static const char *const effects[] = {"I", "C", "F"};
    const char *selector = cases_by_selector[_i].selector;
    for (int option = 0; option < 3; option++) {
        struct sample a = in_option(cases_by_selector[_i].a, option, selector);
        ASSERT_COMPARES("", a, in_option(cases_by_selector[_i].same, option, selector));
        ASSERT_COMPARES(effects[option], a,
                        in_option(cases_by_selector[_i].other, option, selector));
    }
}

START_TEST(the_way_a_list_is_written_changes_no_hash)
{
    struct sample a = {.target = "/?t=1", .lines = "X-A: 1\nX-B: 2"}, b = a;
    a.scope = "endpoint, query:t, header:X-A";
    b.scope = "HEADER: x-a,path, query:t, query:t, Method, cookie:absent";
    a.caller = "header:X-A, header:X-B, host";
    b.caller = "host, header:X-*, header:*-A, header:Absent";
    ASSERT_COMPARES("", a, b);
}

START_TEST(an_unreadable_body_is_a_caller_of_its_own)
{
    static const char *const bodies[] = {"{\"u\":1",          "{\"u\":2",  "{\"u\":1,\"u\":2}",
                                         "{\"u\":1,\"u\":3}", "{\"u\":1}", "{}"};
    for (size_t i = 0; i < COUNT_OF(bodies); i++)
        for (size_t j = 0; j <= i; j++)
            ASSERT_COMPARES(i == j ? "" : "CF",
                            WITH(.caller = "json:/u", .fingerprint = "json:/u", .body = bodies[i]),
                            WITH(.caller = "json:/u", .fingerprint = "json:/u", .body = bodies[j]));
}

START_TEST(what_the_fingerprint_ignores_still_counts_elsewhere)
{
    static const char *const callers[] = {"json:/auth/token", "json:/auth", "body"};
    struct sample a = {.caller = callers[_i], .ignore = "json:/auth/token", .type = JSON}, b = a;
    a.body = "{\"auth\":{\"token\":1}}";
    b.body = "{\"auth\":{\"token\":2}}";
    ASSERT_COMPARES("C", a, b);
}

START_TEST(the_store_cannot_tell_that_two_keys_share_a_caller)
{
    struct sample_result a = sample_judge(WITH(.key_lines = "Idempotency-Key: a"));
    struct sample_result b = sample_judge(WITH(.key_lines = "Idempotency-Key: b"));
    ck_assert_mem_ne(&a.identity.caller, &b.identity.caller, sizeof a.identity.caller);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("selectors");
    TCase *cases = unit_case(suite, "selectors");
    tcase_add_loop_test(cases, a_bad_list_is_refused_with_its_cause, 0, COUNT_OF(refused));
    tcase_add_loop_test(cases, each_selector_works_in_scope_caller_and_fingerprint, 0,
                        COUNT_OF(cases_by_selector));
    tcase_add_test(cases, the_way_a_list_is_written_changes_no_hash);
    tcase_add_test(cases, an_unreadable_body_is_a_caller_of_its_own);
    tcase_add_loop_test(cases, what_the_fingerprint_ignores_still_counts_elsewhere, 0, 3);
    tcase_add_test(cases, the_store_cannot_tell_that_two_keys_share_a_caller);
    return suite;
}
