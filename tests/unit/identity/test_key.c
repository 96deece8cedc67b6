#include "base/memory.h"
#include "sample.h"
#include "unit.h"

#define HEADER(value) .key_lines = "Idempotency-Key: " value
#define BODY(text) .key = "json:/id", .body = text

/* The key is `text`, as an operator would type it. */
static const struct {
    struct sample sample;
    const char *text;
} valid[] = {
    {{HEADER("abc")}, "abc"},
    {{HEADER("\"abc\"")}, "abc"},
    {{HEADER("abc")}, "\"abc\""},
    {{HEADER("\"a\\\"b\\\\\"")}, "a\"b\\"},
    {{HEADER("\"abc\";a; b=?1;c=\"x;y\";d=-1.5;e=:AQ==:;f=@12;g=%\"%c3%a9\";*h=t/1")}, "abc"},
    {{HEADER("clé de test;a=1")}, "clé de test;a=1"},
    {{HEADER("abc\nidempotency-key: \"abc\"")}, "abc"},
    {{HEADER("\"abc\";v=1"), .max_key_length = 3}, "abc"},
    {{.key = "header:X-A, header:X-B", .lines = "X-B: b"}, "b"},
    {{.key = "header:X-A, header:X-B", .lines = "X-B: b\nX-A: a"}, "a"},
    {{.key = "header:*-delivery", .lines = "X-Hub-Delivery: d"}, "d"},
    {{.key = "header:X_Key", .lines = "X_Key: d"}, "d"},
    {{.key = "query:k", .target = "/?x=50%&%6b=a+b&k=a%20b"}, "a b"},
    {{.key = "cookie:k", .lines = "Cookie: kk=1\nCookie: K=2; k=3"}, "3"},
    {{.key = "form:k", .type = FORM, .body = "a=1&k=%C3%A9"}, "é"},
    {{.key = "form:k", .type = MULTIPART, .body = FIELD("a", "1") FIELD("k", "v") END}, "v"},
    {{.key = "form:k, json:/k", .type = JSON, .body = "{\"k\":\"v\"}"}, "v"},
    {{BODY("\xef\xbb\xbf{\"i\\u0064\":\"\\u00e9\\\"\"}"), .type = "text/plain"}, "é\""},
    {{BODY("{\"id\":\"\\\"a\\\"\"}")}, "\"a\""},
    {{BODY("{\"x\":{\"id\":1},\"id\":\"a\",\"id\":\"a\"}")}, "a"},
    {{BODY("{\"id\":12345678901234567890123}")}, "12345678901234567890123"},
    {{BODY("{\"id\":1e2}")}, "100"},
    {{BODY("{\"id\":-0.0250}")}, "-0.025"},
    {{BODY("{\"id\":12.5}")}, "12.5"},
    {{BODY("{\"id\":0}")}, "0"},
    {{.key = "json:/a/1/~0~1/", .body = "{\"a\":[0,{\"~/\":{\"\":\"v\"}}]}"}, "v"},
    {{.key = "json:/a+b", .body = "{\"a+b\":\"v\"}"}, "v"},
    {{.key = "json:/a, json:/b", .body = "{\"a\":null,\"b\":\"v\"}"}, "v"},
    {{.key = "json:/a + header:X-A, header:X-B", .lines = "X-B: b", .body = "no JSON"}, "b"},
    {{.key = "path", .target = "/a//b/", .max_key_length = 1}, "/a/b"},
    {{.key = "host", .host = "API.example:8080"}, "api.example"},
};

static const struct {
    struct sample sample;
    const char *cause;
} invalid[] = {
    {{HEADER("")}, "empty"},
    {{HEADER("\"\"")}, "empty"},
    {{HEADER("SECRET"), .max_key_length = 5}, "max_key_length (5 bytes)"},
    {{HEADER("SECRET\tb")}, "control character"},
    {{HEADER("SECRET\x7f")}, "control character"},
    {{HEADER("SECRET\xc2\x85")}, "control character"},
    {{HEADER("\"SECRET")}, "closing quote is missing"},
    {{HEADER("\"SECRET\\n\"")}, "backslash"},
    {{HEADER("\"SECRETé\"")}, "printable ASCII"},
    {{HEADER("\"SECRET\", \"b\"")}, "only parameters"},
    {{HEADER("\"SECRET\";A=1")}, "only parameters"},
    {{HEADER("\"SECRET\";a=")}, "only parameters"},
    {{HEADER("SECRET\nIdempotency-Key: secret")}, "twice"},
    {{.key = "header:X-A, header:X-B", .lines = "X-A:\nX-B: b"}, "header:X-A"},
    {{.key = "query:k", .target = "/?k=1&k=2"}, "twice"},
    {{.key = "query:k", .target = "/?k=a%00b"}, "control character"},
    {{.key = "query:k", .target = "/?k"}, "empty"},
    {{.key = "cookie:k", .lines = "Cookie: k=1; k=2"}, "twice"},
    {{.key = "form:k", .type = FORM, .body = "k=1&k=2"}, "twice"},
    {{.key = "form:k", .type = MULTIPART, .body = FIELD("k", "SECRET")}, "ends before"},
    {{.key = "form:k", .type = "multipart/form-data", .body = "x"}, "boundary"},
    {{.key = "form:k", .type = FORM, .lines = "Content-Encoding: gzip", .body = "x"}, "Encoding"},
    {{.key = "form:k", .type = JSON, .lines = "Content-Type: " FORM, .body = "k=1"}, "two"},
    {{BODY("{\"id\":\"SECRET\",}")}, "at byte 16"},
    {{BODY("{\"id\":\"SECRET\"")}, "ends too early"},
    {{BODY("{\"id\":\"a\",\"id\":\"b\"}")}, "twice"},
    {{BODY("{\"id\":\"a\",\"id\":null}")}, "twice"},
    {{.key = "json:/a/id", .body = "{\"a\":{\"id\":1},\"a\":{}}"}, "twice"},
    {{BODY("{\"id\":true}")}, "neither a string nor a number"},
    {{BODY("{\"id\":[1]}")}, "neither a string nor a number"},
    {{BODY("{\"id\":\"\"}")}, "empty"},
    {{BODY("{\"id\":\"a\\n\"}")}, "control character"},
    {{BODY("{\"id\":\"\\ud800\"}")}, "surrogate"},
    {{BODY("{\"id\":1e999999999}")}, "max_key_length"},
    {{BODY("{\"id\":1e-99999999999999999999}")}, "max_key_length"},
    {{.scope = "endpoint, json:/tenant", .body = "SECRET"}, "scope"},
    {{.scope = "json:/tenant", .body = "{\"tenant\":1,\"tenant\":2}"}, "json:/tenant"},
};

/* With whether the head alone shows it. */
static const struct {
    struct sample sample;
    bool by_head;
} missing[] = {
    {{.key_lines = "Idempotency_Key: k", .body = "x"}, true},
    {{.key = "header:X-A + header:X-B", .lines = "X-A: a"}, true},
    {{.key = "json:/id + header:X-B", .body = "{\"id\":1}"}, true},
    {{.key = "json:/id, body, query, tls:client"}, true},
    {{.key = "form:k", .type = "video/mp4", .lines = "Content-Encoding: br", .body = "k=1"}, true},
    {{.key = "form:k", .type = FORM, .body = "kk=1"}, false},
    {{BODY("{\"id\":null}")}, false},
    {{BODY("[{\"id\":1}]")}, false},
};

static bool id_is(struct sample sample, struct slices given, struct error *error)
{
    struct built_sample built;
    struct store_id id;
    struct sample_result verdict = sample_judge(sample);
    ck_assert_msg(verdict.status == KEY_FOUND, "%s", verdict.error.text);
    ck_assert(verdict.peeked == KEY_FOUND);
    sample_build(&built, sample);
    bool parsed = identity_id_for_key(&built.rules, &built.input, given, &id, error);
    arena_free(&built.arena);
    return parsed && memcmp(&id, &verdict.identity.id, sizeof id) == 0;
}

START_TEST(finds_the_key)
{
    struct error error;
    struct slice given = slice_of(valid[_i].text);
    ck_assert(id_is(valid[_i].sample, (struct slices){&given, 1}, &error));
}

START_TEST(names_the_cause_but_not_the_key)
{
    struct sample_result verdict = sample_judge(invalid[_i].sample);
    ck_assert(verdict.status == KEY_INVALID && verdict.peeked != KEY_MISSING);
    ck_assert_msg(strstr(verdict.error.text, invalid[_i].cause), "%s", verdict.error.text);
    ck_assert_ptr_null(strstr(verdict.error.text, "SECRET"));
}

START_TEST(finds_no_key)
{
    struct sample_result verdict = sample_judge(missing[_i].sample);
    ck_assert(verdict.status == KEY_MISSING);
    ck_assert(verdict.peeked == (missing[_i].by_head ? KEY_MISSING : KEY_FOUND));
}

START_TEST(joined_parts_stay_apart)
{
    const char *key = "header:X-A+json:/b";
    struct sample sample = {.key = key, .lines = "X-A: ab", .body = "{\"b\":\"c\"}"};
    ASSERT_COMPARES("I", sample, WITH(.key = key, .lines = "X-A: a", .body = "{\"b\":\"bc\"}"));

    struct error error;
    struct slice given[] = {SLICE_INIT("ab"), SLICE_INIT("c")};
    ck_assert(id_is(sample, (struct slices){given, 2}, &error));
    ck_assert(!id_is(sample, (struct slices){given, 1}, &error));
    ck_assert_str_eq(error.text, "key = header:X-A+json:/b makes no key of 1 part");
}

START_TEST(keys_are_case_sensitive)
{
    ASSERT_COMPARES("I", WITH(HEADER("a")), WITH(HEADER("A")));
}

START_TEST(a_whole_body_is_a_key_by_its_value)
{
    struct sample sample = {.key = "body", .type = JSON, .body = "[1,2]", .max_key_length = 1};
    ASSERT_COMPARES("", sample, WITH(.key = "body", .type = JSON, .body = "[1, 2.0]"));
    ASSERT_COMPARES("I", sample, WITH(.key = "body", .type = JSON, .body = "[2,1]"));
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("key");
    TCase *cases = unit_case(suite, "key");
    tcase_add_loop_test(cases, finds_the_key, 0, COUNT_OF(valid));
    tcase_add_loop_test(cases, names_the_cause_but_not_the_key, 0, COUNT_OF(invalid));
    tcase_add_loop_test(cases, finds_no_key, 0, COUNT_OF(missing));
    tcase_add_test(cases, joined_parts_stay_apart);
    tcase_add_test(cases, keys_are_case_sensitive);
    tcase_add_test(cases, a_whole_body_is_a_key_by_its_value);
    return suite;
}
