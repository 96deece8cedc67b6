#include "base/memory.h"
#include "sample.h"
#include "unit.h"

struct pair {
    const char *type, *a, *b, *ignore;
};

/* clang-format off */
#pragma GCC diagnostic ignored "-Wmissing-field-initializers"
static const struct pair same[] = {
    {JSON, "{\"a\":1,\"b\":{\"c\":[],\"d\":null}}", " {\"b\" : {\"d\":null,\r\n\t\"c\":[ ]}, \"a\":1}\n"},
    {JSON, "1e2", "100"},
    {JSON, "[0.00120,-12.50,1E+0003]", "[12e-4,-0.125e2,1000.0]"},
    {JSON, "[0,0,0]", "[-0,0.000,0e99999999999999999999999]"},
    {JSON, "1e999999999", "10e999999998"},
    {JSON, "1e1000000000000000000000", "1.0E+01000000000000000000000"},
    {JSON, "\"\\u00e9\"", "\"é\""},
    {JSON, "\"\\ud83d\\uDE00\\/\\u0022\\u005c\\u000a\"", "\"😀/\\\"\\\\\\n\""},
    {JSON, "\"\\uD800\"", "\"\\ud800\""},
    {JSON, "{\"\\u0061\":1,\"b\":2,\"a\":3}", "{\"b\":2,\"a\":1,\"a\":3}"},
    {JSON, "\xef\xbb\xbf{}", "{}"},
    {"Application/Problem+JSON; charset=utf-8", "[1, 2]", "[1,2]"},
    {JSON, "{\"a\":1,\"t\":5}", "{\"t\":{\"x\":6},\"a\":1}", "json:/t"},
    {JSON, "{\"a\":1,\"t\":5}", "{\"a\":1}", "json:/t"},
    {JSON, "{\"m\":[{\"a/~\":1},2]}", "{\"m\":[{\"a/~\":7},3]}", "json:/m/0/a~1~0, json:/m/1"},
    {"text/plain", "{\"a\":1,\"t\":5}", "{\"a\":1,\"t\":6}", "json:/t"},
    {FORM, "a=1&b=2&a=3", "b=2&a=1&a=3"},
    {FORM, "a=x+y&%62=%c3%a9", "a=x%20y&&b=é&"},
    {FORM, "a=b=c", "a=b%3Dc"},
    {FORM, "a=1&t=5&t=6", "a=1", "form:t"},
    {MULTIPART, FIELD("a", "1") FIELD("b", "2") END, FIELD("b", "2") FIELD("a", "1") "--B--"},
    {MULTIPART, PART("name=\"f\"; filename=\"x\"", "Content-Type: a/b\r\n\r\n1") END,
     "\r\n--B\r\ncontent-type:a/b\r\nContent-Length: 1\r\n"
     "content-disposition: form-data; filename=x; name=f\r\n\r\n1\r\n" END},
    {MULTIPART, FIELD("a", "1") FIELD("t", "2") END, FIELD("a", "1") END, "form:t"},
};

static const struct pair different[] = {
    {JSON, "12345678901234567890", "12345678901234567891"},
    {JSON, "0.1", "0.10000000000000000001"},
    {JSON, "1e400", "1e401"},
    {JSON, "1e-400", "0"},
    {JSON, "1e1000000000000000000000", "1e-1000000000000000000000"},
    {JSON, "1e1000000000000000000000", "10e1000000000000000000000"},
    {JSON, "1e18446744073709551616", "1"},
    {JSON, "1", "-1"},
    {JSON, "{\"a\":1}", "{\"a\":\"1\"}"},
    {JSON, "{\"a\":null}", "{}"},
    {JSON, "{\"a\":1,\"a\":2}", "{\"a\":2,\"a\":1}"},
    {JSON, "{\"a\":1,\"a\":1}", "{\"a\":1}"},
    {JSON, "[1,2]", "[2,1]"},
    {JSON, "[1,2]", "[12]"},
    {JSON, "[[],[]]", "[[[]]]"},
    {JSON, "[\"a\",\"b\"]", "[\"a\\\"\\\"b\"]"},
    {JSON, "\"a\\u0000b\"", "\"a\\u0000c\""},
    {JSON, "\"\\ud800\"", "\"\\ufffd\""},
    {JSON, "\"\\ud800\"", "\"\\\\ud800\""},
    {JSON, "\"\\ud800\"", "\"\xed\xa0\x80\""},
    {JSON, "\"\xe9\"", "\"\\u00e9\""},
    {JSON, "\"é\"", "\"e\\u0301\""},
    {JSON, "true", "t"},
    {JSON, "{\"a\":1,}", "{\"a\":1, }"},
    {JSON, "{}{\"a\":1}", "{}{\"a\":2}"},
    {JSON, "", " "},
    {"text/plain", "[1,2]", "[1, 2]"},
    {"text/plain", "1.0", "1", "json:/t"},
    {JSON, "{\"a\":{\"t\":1}}", "{\"a\":{\"t\":2}}", "json:/t"},
    {JSON, "[1,2]", "[1,3]", "json:/01, json:/-"},
    {FORM, "a=1&a=2", "a=2&a=1"},
    {FORM, "a=1&b=2", "a=1%26b%3D2"},
    {FORM, "a%3Db", "a=b"},
    {FORM, "a", "a="},
    {FORM, "a=%2B", "a=+"},
    {FORM, "a=%zz", "a=%25zz"},
    {FORM, "t=1", "t=2", "query:t"},
    {MULTIPART, PART("name=f; filename=x", "\r\none") END, PART("name=f; filename=x", "\r\ntwo") END},
    {MULTIPART, PART("name=f; filename=x", "\r\n1") END, PART("name=f; filename=y", "\r\n1") END},
    {MULTIPART, PART("name=f; filename=\"\"", "\r\n1") END, PART("name=f", "\r\n1") END},
    {MULTIPART, PART("name=f; filename*=UTF-8''x", "\r\n1") END, PART("name=f; filename*=UTF-8''y", "\r\n1") END},
    {MULTIPART, PART("name=f", "Content-Type: a/b\r\n\r\n1") END, PART("name=f", "Content-Type: a/c\r\n\r\n1") END},
    {MULTIPART, PART("name=f", "Content-Transfer-Encoding: base64\r\n\r\nMQ==") END, FIELD("f", "MQ==") END},
    {MULTIPART, FIELD("a", "1") FIELD("a", "2") END, FIELD("a", "2") FIELD("a", "1") END},
    {MULTIPART, FIELD("a", "1") END FIELD("b", "1") END, FIELD("a", "1") END FIELD("b", "2") END},
    {MULTIPART, FIELD("t", "x\n" FIELD("a", "1")) END, FIELD("t", "x\n" FIELD("a", "2")) END, "form:t"},
    {MULTIPART, FIELD("a", "1") FIELD("b", "cut"), FIELD("a", "1") FIELD("b", "off")},
};
/* clang-format on */

static const char *compare(const struct pair *pair)
{
    return sample_compare(
        (struct sample){.type = pair->type, .body = pair->a, .ignore = pair->ignore},
        (struct sample){.type = pair->type, .body = pair->b, .ignore = pair->ignore});
}

START_TEST(two_spellings_of_a_body_are_the_same)
{
    ck_assert_msg(!*compare(&same[_i]), "%s differs from %s", same[_i].a, same[_i].b);
}

START_TEST(different_bodies_differ)
{
    const struct pair *pair = &different[_i];
    ck_assert_msg(strcmp(compare(pair), "F") == 0, "%s equals %s", pair->a, pair->b);
}

START_TEST(the_boundary_is_ignored)
{
    ASSERT_COMPARES("", WITH(.type = MULTIPART, .body = FIELD("a", "1") END),
                    WITH(.type = "multipart/form-data; charset=utf-8; Boundary=\"x y\"",
                         .body = "--x y\r\nContent-Disposition: form-data; name=\"a\"\r\n\r\n"
                                 "1\r\n--x y--"));
}

START_TEST(the_head_counts)
{
    ASSERT_COMPARES("F", WITH(.scope = "global"), WITH(.scope = "global", .method = "PATCH"));
    ASSERT_COMPARES("F", WITH(.target = "/a"), WITH(.target = "/a/"));
    ASSERT_COMPARES("F", WITH(.target = "/?a=1&a=2"), WITH(.target = "/?a=2&a=1"));
    ASSERT_COMPARES("F", WITH(.target = "/?a=%"), WITH(.target = "/?a=%25"));
    ASSERT_COMPARES("", WITH(.target = "/?a=1&b=%32"), WITH(.target = "/?b=2&a=1"));
    ASSERT_COMPARES("", WITH(.target = "/?t=1", .ignore = "query:t"),
                    WITH(.target = "/", .ignore = "query:t"));
    ASSERT_COMPARES("F", WITH(.target = "/?a=1", .type = FORM),
                    WITH(.target = "/", .type = FORM, .body = "a=1"));
    ASSERT_COMPARES("F", WITH(.type = "a/b", .body = "x"), WITH(.type = "a/c", .body = "x"));
    ASSERT_COMPARES("", WITH(.type = "a/b; v=1", .body = "x"), WITH(.type = "A/B", .body = "x"));
    ASSERT_COMPARES("", WITH(.lines = "User-Agent: a"), WITH(.lines = "User-Agent: b"));
}

START_TEST(a_body_with_a_coding_or_two_types_is_compared_by_its_bytes)
{
    static const char *const lines[] = {"Content-Encoding: br", "Content-Type: text/plain"};
    struct sample marked = {.type = FORM, .lines = lines[_i], .body = "a=1&b=2"};
    struct sample reordered = marked, plain = marked;
    reordered.body = "b=2&a=1";
    plain.lines = nullptr;
    ck_assert_str_eq(sample_compare(marked, marked), "");
    ck_assert_str_eq(sample_compare(marked, reordered), "F");
    ck_assert_str_eq(sample_compare(marked, plain), "F");
}

START_TEST(json_is_compared_by_value_to_a_depth_of_512)
{
    size_t depth = 512 + (size_t)_i;
    char tight[1030] = "", spaced[1030] = "";
    memset(tight, '[', depth);
    memset(tight + depth, ']', depth);
    spaced[0] = ' ';
    memcpy(spaced + 1, tight, 2 * depth);
    ASSERT_COMPARES(depth > 512 ? "F" : "", WITH(.type = JSON, .body = tight),
                    WITH(.type = JSON, .body = spaced));
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("fingerprint");
    TCase *cases = unit_case(suite, "fingerprint");
    tcase_add_loop_test(cases, two_spellings_of_a_body_are_the_same, 0, COUNT_OF(same));
    tcase_add_loop_test(cases, different_bodies_differ, 0, COUNT_OF(different));
    tcase_add_test(cases, the_boundary_is_ignored);
    tcase_add_test(cases, the_head_counts);
    tcase_add_loop_test(cases, a_body_with_a_coding_or_two_types_is_compared_by_its_bytes, 0, 2);
    tcase_add_loop_test(cases, json_is_compared_by_value_to_a_depth_of_512, 0, 2);
    return suite;
}
