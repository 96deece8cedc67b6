#include "base/clock.h"
#include "base/text.h"
#include "unit.h"

static void assert_json(struct slice text, const char *expected)
{
    struct buffer out = {};
    text_add_json_string(&out, text);
    assert_slice(buffer_slice(&out), expected);
    buffer_free(&out);
}

START_TEST(any_bytes_make_a_valid_json_string)
{
    assert_json(SLICE("a\"b\\c"), "\"a\\\"b\\\\c\"");
    assert_json(SLICE("\n\0\x7f"), "\"\\u000a\\u0000\\u007f\"");
    assert_json(SLICE("é😀"), "\"é😀\"");
    assert_json(SLICE("\xc0\xaf"), "\"\\u00c0\\u00af\"");
    assert_json(SLICE("\xed\xa0\x80"), "\"\\u00ed\\u00a0\\u0080\"");
    assert_json(SLICE("\xe2\x82"), "\"\\u00e2\\u0082\"");
}
END_TEST

START_TEST(only_a_whole_escape_is_taken)
{
    static const char *const others[] = {"", "%", "%4", "%4g", "%g4", "a41", "%%41"};
    uint8_t byte = 7;
    for (size_t i = 0; i < sizeof others / sizeof *others; i++) {
        struct slice text = slice_of(others[i]);
        ck_assert(!text_take_escape(&text, &byte));
        assert_slice(text, others[i]);
        ck_assert_int_eq(byte, 7);
    }
    struct slice text = SLICE("%fF0");
    ck_assert(text_take_escape(&text, &byte));
    ck_assert_int_eq(byte, 0xff);
    assert_slice(text, "0");
}
END_TEST

START_TEST(percent_decoding_goes_one_level_deep)
{
    char out[32];
    bool stray = false;
    assert_slice(text_percent_decode(SLICE("a+%2B%2541"), true, out, &stray), "a +%41");
    assert_slice(text_percent_decode(SLICE("a+%20"), false, out, &stray), "a+ ");
    ck_assert(!stray);
    assert_slice(text_percent_decode(SLICE("%%41%4"), false, out, &stray), "%A%4");
    ck_assert(stray);
}
END_TEST

START_TEST(every_byte_survives_percent_encoding)
{
    char bytes[256], decoded[3 * sizeof bytes];
    for (size_t i = 0; i < sizeof bytes; i++)
        bytes[i] = (char)i;
    struct slice all = {bytes, sizeof bytes};
    struct buffer out = {};
    text_add_percent_encoded(&out, all);
    ck_assert(slice_equal(text_percent_decode(buffer_slice(&out), true, decoded, nullptr), all));

    out.size = 0;
    text_add_percent_encoded(&out, SLICE("aZ9-._~ &=\r\n"));
    assert_slice(buffer_slice(&out), "aZ9-._~%20%26%3D%0D%0A");
    buffer_free(&out);
}
END_TEST

START_TEST(a_star_matches_any_run)
{
    ck_assert(slice_matches(SLICE("X-API-KEY"), SLICE("*Api-Key")));
    ck_assert(slice_matches(SLICE("a-token-token"), SLICE("*-Token")));
    ck_assert(slice_matches(SLICE(""), SLICE("**")));
    ck_assert(!slice_matches(SLICE("X-Token-Id"), SLICE("*-Token")));
    ck_assert(!slice_matches(SLICE("ab"), SLICE("a")));
}
END_TEST

START_TEST(numbers_stop_at_the_largest_signed_one)
{
    int64_t number;
    ck_assert(slice_to_number(SLICE("9223372036854775807"), &number));
    ck_assert_int_eq(number, INT64_MAX);
    ck_assert(!slice_to_number(SLICE("9223372036854775808"), &number));
    ck_assert(!slice_to_number(SLICE("+1"), &number));
    ck_assert(!slice_to_number(SLICE(""), &number));
}
END_TEST

START_TEST(times_are_rfc_3339)
{
    char text[CLOCK_TEXT_SIZE];
    ck_assert_str_eq(clock_format(1000000000987, text), "2001-09-09T01:46:40.987Z");
    ck_assert_str_eq(clock_format(1000000000005, text), "2001-09-09T01:46:40.005Z");
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("text", any_bytes_make_a_valid_json_string, only_a_whole_escape_is_taken,
                      percent_decoding_goes_one_level_deep, every_byte_survives_percent_encoding,
                      a_star_matches_any_run, numbers_stop_at_the_largest_signed_one,
                      times_are_rfc_3339);
}
