#include "base/buffer.h"
#include "base/memory.h"
#include "sample.h"
#include "unit.h"

#define SECRET_A "aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa"
#define SECRET_B "bbbbbbbbbbbbbbbbbbbbbbbbbbbbbbbb"
/* With the claims {"sub":"ann","iat":1}, the same a second later, and the first for bob. */
#define ASSERTED(claims) "X-Api-Key: app\nX-Goog-IAP-JWT-Assertion: e30." claims ".c2ln"
#define ANN ASSERTED("eyJzdWIiOiJhbm4iLCJpYXQiOjF9")
#define ANN_LATER ASSERTED("eyJzdWIiOiJhbm4iLCAiaWF0IjoyfQ")
#define BOB ASSERTED("eyJzdWIiOiJib2IiLCJpYXQiOjF9")
#define SIGNED "X-Signature: 1\n"

/* What the retry is told differs: "" if it is the same caller, and "-" for a name that it lacks. */
static const struct {
    const char *differs;
    struct sample first, retry;
} cases[] = {
    {"header:x-acme", {.lines = "X-Acme: 1"}, {.lines = "x-acme: 2"}},
    {"header:x-acme", {}, {.lines = "X-Acme:"}},
    {"-", {.lines = "X-Acme: 1"}, {}},
    {"header:x_acme -", {.lines = "X-Acme: 1"}, {.lines = "X_Acme: 1"}},
    {"header:x-a", {.lines = "X-A: 1\nX-A: 2"}, {.lines = "X-A: 2\nX-A: 1"}},
    {"host", {.host = "a"}, {.host = "b"}},
    {"tls:client", {.certificate = 1}, {.certificate = 2}},
    {"", {.lines = "X-A: 1\nX-B: 2"}, {.lines = "x-b: 2\nX-a: 1"}},
    {"", {.lines = "X-Request-Id: 1\nUser-Agent: a"}, {.lines = "traceparent: 2"}},

    {"", {.lines = "Cookie: a=1; AWSALB=1; b=2"}, {.lines = "Cookie: b=2;\nCookie: a=1;AWSALB=2"}},
    {"cookie:sid", {.lines = "Cookie: sid=1"}, {.lines = "Cookie: sid=2"}},
    {"cookie:", {.lines = "Cookie: secret1"}, {.lines = "Cookie: secret2"}},
    {"cookie:s", {.lines = "Cookie: s=\"a; _ga=1\""}, {.lines = "Cookie: s=\"a; _ga=2\""}},
    {"cookie:s", {.lines = "Cookie: _ga=\"; s=1"}, {.lines = "Cookie: _ga=\"; s=2"}},

    {"header:x-signature", {.lines = SIGNED}, {.lines = "X-Signature: 2"}},
    {"", {.lines = SIGNED "Authorization: a"}, {.lines = "X-Signature: 2\nAuthorization: a"}},
    {"header:x-signature",
     {.lines = SIGNED "Authorization:"},
     {.lines = "X-Signature: 2\nAuthorization:"}},
    {"header:x-signature",
     {.lines = SIGNED "Authorization: a", .caller_ignore = "header:Authorization"},
     {.lines = "X-Signature: 2\nAuthorization: a", .caller_ignore = "header:Authorization"}},

    {"",
     {.lines = SIGNED "Authorization: a"},
     {.lines = SIGNED "Authorization: a", .caller_ignore = "header:Authorization"}},
    {"", {.lines = ANN}, {.lines = ANN_LATER}},
    {"", {.lines = ANN}, {.lines = ANN, .caller_ignore = "header:X-Goog-*"}},
    {"header:x-goog-iap-jwt-assertion", {.lines = ANN}, {.lines = BOB}},
    {"-", {.lines = ANN}, {.lines = "X-Api-Key: app"}},

    {"cookie:_ga", {.lines = "Cookie: _ga=1, sid=a"}, {.lines = "Cookie: _ga=1, sid=b"}},
    {"", {.lines = "Cookie: __utmz=1(not set)|a=1"}, {.lines = "Cookie: __utmz=2(not set)|a=1"}},
    {"", {.lines = "Cookie: BIGipServerauth=1"}, {.lines = "Cookie: BIGipServerauth=2"}},

    /* Anybody can send what a trusted gateway would. */
    {"header:x-forwarded-user",
     {.lines = "X-Forwarded-User: ann", .trusted = true},
     {.lines = "X-Forwarded-User: ann"}},

    {"",
     {.key = "header:X-Order", .key_lines = "X-Order: k"},
     {.key = "header:X-Order", .key_lines = "X-Order: \"k\""}},
    {"header:x-shop",
     {.key = "header:Idempotency-Key, header:X-Shop + json:/id", .lines = "X-Shop: 1"},
     {.key = "header:Idempotency-Key, header:X-Shop + json:/id", .lines = "X-Shop: 2"}},

    {"",
     {.lines = "X-Try-A: 1\nCookie: lb1=1", .caller_ignore = "header:X-Try-*, cookie:lb*"},
     {.lines = "X-Try-B: 2\nCookie: lb2=2", .caller_ignore = "header:X-Try-*, cookie:lb*"}},
    /* A record remembers what it counted. */
    {"", {.lines = "X-A: 1"}, {.lines = "X-A: 1", .caller_ignore = "header:X-A"}},
    {"header:x-a", {.lines = "X-A: 1"}, {.lines = "X-A: 2", .caller_ignore = "header:X-A"}},
    {"", {.lines = "X-A: 1\nX-B: 1"}, {.lines = "X-A: 1\nX-B: 1", .caller = "header:X-A"}},
    {"header:x-a", {.lines = "X-A: 1"}, {.lines = "X-A: 2", .caller = "none"}},

    /* A caller that finds nothing falls back on the default. */
    {"cookie:sessionid",
     {.caller = "host, cookie:session", .lines = "Cookie: sessionid=1"},
     {.caller = "host, cookie:session", .lines = "Cookie: sessionid=2"}},
    {"header:x-a",
     {.caller = "cookie:s", .lines = "Cookie: s=\nX-A: 1"},
     {.caller = "cookie:s", .lines = "Cookie: s=\nX-A: 2"}},
    {"host", {.caller = "json:/user", .host = "a"}, {.caller = "json:/user", .host = "b"}},
    {"",
     {.caller = "cookie:s", .lines = "Cookie: s=1; t=1"},
     {.caller = "cookie:s", .lines = "Cookie: s=1; t=2"}},
    {"", {.caller = "host", .lines = "X-A: 1"}, {.caller = "host", .lines = "X-A: 2"}},
    {"", {.caller = "none", .lines = "X-A: 1"}, {.caller = "none", .lines = "X-A: 2"}},

    {"", {.lines = "X-A: 1"}, {.lines = "X-A: 1", .secrets = {SECRET_A}}},
    {"", {.secrets = {SECRET_A}}, {.secrets = {SECRET_B, SECRET_A}}},
    {"header:x-a",
     {.lines = "X-A: 1", .secrets = {SECRET_A}},
     {.lines = "X-A: 2", .secrets = {SECRET_B, SECRET_A}}},
};

START_TEST(a_retry_is_the_same_caller_or_is_told_what_differs)
{
    struct built_sample first, retry;
    sample_identify(&first, cases[_i].first);
    sample_identify(&retry, cases[_i].retry);

    struct sha256 key;
    enum identity_match match = identity_compare(&retry.identity, &first.identity.digests, &key);
    ck_assert_int_eq(match, *cases[_i].differs ? IDENTITY_OTHER_CALLER : IDENTITY_SAME);
    ck_assert_int_eq(memcmp(&key, &first.identity.caller_key, sizeof key) == 0,
                     match == IDENTITY_SAME);

    struct caller_differences differences;
    struct buffer text = {};
    identity_find_differences(&retry.identity, &first.identity.digests, &differences, &retry.arena);
    buffer_printf(&text, "%s %s", differences.names.data, differences.lacks_some ? "-" : "");
    assert_slice(slice_trim(buffer_slice(&text)), cases[_i].differs);
    buffer_free(&text);
    sample_free(&first);
    sample_free(&retry);
}

START_TEST(a_secret_changes_every_digest_but_not_the_id)
{
    struct built_sample plain, secret;
    sample_identify(&plain, WITH(.lines = "X-A: 1"));
    sample_identify(&secret, WITH(.lines = "X-A: 1", .secrets = {SECRET_A}));
    const struct digests *a = &plain.identity.digests, *b = &secret.identity.digests;
    ck_assert_mem_eq(&plain.identity.id, &secret.identity.id, STORE_ID_SIZE);
    ck_assert_mem_ne(&a->caller, &b->caller, DIGEST_SIZE);
    ck_assert_mem_ne(&a->fingerprint, &b->fingerprint, DIGEST_SIZE);
    ck_assert(!slice_equal(a->caller_marks, b->caller_marks));
    sample_free(&plain);
    sample_free(&secret);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("caller");
    TCase *tests = unit_case(suite, "caller");
    tcase_add_loop_test(tests, a_retry_is_the_same_caller_or_is_told_what_differs, 0,
                        COUNT_OF(cases));
    tcase_add_test(tests, a_secret_changes_every_digest_but_not_the_id);
    return suite;
}
