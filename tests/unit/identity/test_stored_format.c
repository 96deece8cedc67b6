/* What is hashed is stored. If one of these changes, records from before an upgrade no longer
 * match, and a retry may run twice. docs/formats.md tells how each comes about. */
#include "base/memory.h"
#include "base/text.h"
#include "sample.h"
#include "unit.h"

struct golden {
    const char *hex;
    struct sample sample;
};

static const struct golden ids[] = {
    {"34aed1d0471798b828dbadc6eceff9d4", {}},
    {"084ef3ae58aab7d1d7b8934ef8b4356b",
     {.key = "query:a + json:/b",
      .scope = "global, header:X-T",
      .target = "/?a=a",
      .lines = "X-T: 1",
      .body = "{\"b\":1e2}"}},
};

static const struct golden caller = {
    "5d2150688d238aa82ca7f0a860a3f8f3",
    {.lines = "Authorization: Bearer a\nX_Api_Key: 2\nCookie: s=1", .certificate = 7}};

static const struct golden fingerprints[] = {
    {"0045b14dbd7795c4de5d212e5237299a", {}},
    {"e8ad4049f93e978246deb67cd3f4d402",
     {.target = "/charges?%", .type = "Text/Plain; v=1", .body = "hello"}},
    {"a4e9d17dddbf3a6499d9a79c09e24fe6",
     {.type = JSON,
      .body = "{\"description\":\"\\u00e9\\\"\\n\\uD800\","
              "\"b\":[1.50,-100,0.0,1e-1000000000000000000],"
              "\"a\":{\"x\":true,\"y\":false},\"b\":null}"}},
    {"c52b6f154cd38f07e0c3d7a54d7d495b",
     {.target = "/charges?q=1", .type = FORM, .body = "b=x+y&a&b="}},
    {"60c5c35f253d7f0f6e13183d69720041",
     {.type = MULTIPART,
      .body = PART("name=f; filename=x", "Content-Type: a/b\r\n\r\n1") FIELD("a", "2") END}},
    {"9f152c292c32a70db2551a3852cde3a4",
     {.type = JSON, .lines = "Content-Encoding: br", .body = "1"}},
    {"4f8f932d350a4add0adbd9f5b3856d93",
     {.fingerprint = "query, query:q, form:f, cookie:s, body, json:/a",
      .target = "/charges?q=3",
      .lines = "Cookie: s=1",
      .type = FORM,
      .body = "f=2"}},
    {"51053ec73ec3eb0b02ec46f8d48feefd", {.fingerprint = "json:/a", .body = "{\"a\":[1]}"}},
};

static void assert_hex(const uint8_t bytes[DIGEST_SIZE], const char *expected)
{
    char hex[2 * DIGEST_SIZE];
    assert_slice(text_hex(bytes, DIGEST_SIZE, hex), expected);
}

START_TEST(ids_stay)
{
    struct sample_result verdict = sample_judge(ids[_i].sample);
    assert_hex(verdict.identity.id.bytes, ids[_i].hex);
}

START_TEST(callers_stay)
{
    struct sample_result verdict = sample_judge(caller.sample);
    assert_hex(verdict.identity.caller.bytes, caller.hex);
}

START_TEST(fingerprints_stay)
{
    struct sample_result verdict = sample_judge(fingerprints[_i].sample);
    assert_hex(verdict.identity.fingerprint.bytes, fingerprints[_i].hex);
}

/* Members of 2,047 and 2,048 bytes in canonical form: the last to be kept, and the first not. */
START_TEST(large_objects_stay)
{
    static const char *const expected[] = {"9c63a55bfc1f0a0ee3ef1e7b33f36b9e",
                                           "3b88404294fb8c718399ee1fe2bcccec"};
    struct buffer body = {};
    for (int i = 0; i < 200; i++)
        buffer_printf(&body, "%c\"m%03d\":null", i ? ',' : '{', i);
    buffer_add(&body, SLICE(",\"s\":\""));
    for (int i = 0; i < 642 + _i; i++)
        buffer_add_byte(&body, 'x');
    buffer_add(&body, SLICE("\"}"));
    struct sample_result verdict =
        sample_judge(WITH(.type = JSON, .raw_body = buffer_slice(&body)));
    assert_hex(verdict.identity.fingerprint.bytes, expected[_i]);
    buffer_free(&body);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("stored format");
    TCase *cases = unit_case(suite, "stored format");
    tcase_add_loop_test(cases, ids_stay, 0, COUNT_OF(ids));
    tcase_add_test(cases, callers_stay);
    tcase_add_loop_test(cases, fingerprints_stay, 0, COUNT_OF(fingerprints));
    tcase_add_loop_test(cases, large_objects_stay, 0, 2);
    return suite;
}
