/* Random documents, each written twice: the values come from one seed, the spelling from another.
 */
#include "base/memory.h"
#include "sample.h"
#include "unit.h"

enum {
    DOCUMENTS = 500,
    NO_CHANGE = -1
};

struct writer {
    uint64_t values, spelling;
    int leaves;  /* written so far */
    int changed; /* the leaf that gets another value */
};

static void write_value(struct writer *writer, struct buffer *out, int depth);

static void write_space(struct writer *writer, struct buffer *out)
{
    while (unit_random(&writer->spelling, 3) == 0)
        buffer_printf(out, "%c%*s", " \t\r\n"[unit_random(&writer->spelling, 4)],
                      (int)unit_random(&writer->spelling, 20), "");
}

static void write_characters(struct writer *writer, struct buffer *out, uint32_t count)
{
    static const char *const spellings[][3] = {
        {"a", "\\u0061", "a"},
        {"1", "1", "\\u0031"},
        {"}", "}", "\\u007D"},
        {"/", "\\/", "\\u002f"},
        {"\\\"", "\\\"", "\\u0022"},
        {"\\\\", "\\\\", "\\u005C"},
        {"\\n", "\\u000a", "\\u000A"},
        {"\\u0000", "\\u0000", "\\u0000"},
        {"é", "\\u00e9", "\\u00E9"},
        {"€", "€", "\\u20ac"},
        {"😀", "\\ud83d\\ude00", "\\uD83D\\uDE00"},
        {"\\udead", "\\uDEAD", "\\uDeAd"},
    };
    while (count--) {
        uint32_t character = unit_random(&writer->values, COUNT_OF(spellings));
        buffer_add(out, slice_of(spellings[character][unit_random(&writer->spelling, 3)]));
    }
}

/* Pads the digits with zeros, puts the point anywhere, and makes up for both in the exponent. */
static void write_number(struct writer *writer, struct buffer *out, bool changed)
{
    char digits[64];
    int count = 1 + (int)unit_random(&writer->values, 1 + unit_random(&writer->values, 45));
    for (int i = 0; i < count; i++)
        digits[i] = (char)(i ? '0' + unit_random(&writer->values, 10)
                             : '1' + unit_random(&writer->values, 9));
    if (changed)
        digits[count - 1] = digits[count - 1] == '1' ? '2' : '1';
    int exponent = (int)unit_random(&writer->values, 25) - 12;
    for (uint32_t zeros = unit_random(&writer->spelling, 4); zeros; zeros--, exponent--)
        digits[count++] = '0';

    int whole = (int)unit_random(&writer->spelling, (uint32_t)count + 1);
    int zeros = whole ? 0 : (int)unit_random(&writer->spelling, 4);
    buffer_printf(out, "%s%s%.*s", unit_random(&writer->values, 2) ? "-" : "", whole ? "" : "0",
                  whole, digits);
    if (whole < count)
        buffer_printf(out, ".%.*s%.*s", zeros, "000", count - whole, digits + whole);
    exponent += count - whole + zeros;
    if (exponent)
        buffer_printf(out, unit_random(&writer->spelling, 2) ? "e%d" : "E%+04d", exponent);
}

static void write_leaf(struct writer *writer, struct buffer *out)
{
    static const char *const words[] = {"true", "false", "null", "[]", "{}", "\"\"", "0"};
    bool changed = writer->leaves++ == writer->changed;
    uint32_t kind = unit_random(&writer->values, 3);
    if (kind == 0) {
        write_number(writer, out, changed);
    } else if (kind == 1) {
        uint32_t word = unit_random(&writer->values, COUNT_OF(words)) + changed;
        buffer_add(out, slice_of(words[word % COUNT_OF(words)]));
    } else {
        buffer_add_byte(out, '"');
        write_characters(writer, out, unit_random(&writer->values, 40));
        buffer_add(out, changed ? SLICE(" \"") : SLICE("\""));
    }
}

static void write_container(struct writer *writer, struct buffer *out, int depth, bool is_object)
{
    struct buffer items[120] = {};
    bool wide = unit_random(&writer->values, 12) == 0;
    uint32_t count = 1 + unit_random(&writer->values, wide ? COUNT_OF(items) : 5);
    for (uint32_t i = 0; i < count; i++) {
        if (is_object) {
            write_space(writer, &items[i]);
            buffer_add_byte(&items[i], '"');
            write_characters(writer, &items[i], unit_random(&writer->values, 12));
            buffer_printf(&items[i], "-%u\"", i);
            write_space(writer, &items[i]);
            buffer_add_byte(&items[i], ':');
        }
        write_value(writer, &items[i], wide ? depth / 2 : depth - 1);
        struct buffer item = items[i];
        uint32_t place = is_object ? unit_random(&writer->spelling, i + 1) : i;
        items[i] = items[place];
        items[place] = item;
    }
    for (uint32_t i = 0; i < count; i++) {
        buffer_add(out, i ? SLICE(",") : is_object ? SLICE("{") : SLICE("["));
        buffer_add(out, buffer_slice(&items[i]));
        buffer_free(&items[i]);
    }
    buffer_add_byte(out, is_object ? '}' : ']');
}

static void write_value(struct writer *writer, struct buffer *out, int depth)
{
    uint32_t kind = depth ? unit_random(&writer->values, 4) : 0;
    write_space(writer, out);
    if (kind)
        write_container(writer, out, depth, kind > 1);
    else
        write_leaf(writer, out);
    write_space(writer, out);
}

static struct digest fingerprint_of(struct writer *writer)
{
    struct buffer document = {};
    write_value(writer, &document, 3);
    struct sample_result verdict =
        sample_judge(WITH(.type = JSON, .raw_body = buffer_slice(&document)));
    buffer_free(&document);
    return verdict.identity.fingerprint;
}

START_TEST(respelling_keeps_the_fingerprint_and_a_changed_value_does_not)
{
    for (uint64_t seed = 1; seed <= DOCUMENTS; seed++) {
        struct writer first = {seed, seed + 1000, 0, NO_CHANGE};
        struct writer second = {seed, seed + 2000, 0, NO_CHANGE};
        struct digest original = fingerprint_of(&first), respelled = fingerprint_of(&second);
        ck_assert_msg(!memcmp(&original, &respelled, DIGEST_SIZE), "seed %d", (int)seed);

        int leaf = (int)unit_random(&first.values, (uint32_t)first.leaves);
        struct digest changed = fingerprint_of(&(struct writer){seed, seed + 1000, 0, leaf});
        ck_assert_msg(memcmp(&original, &changed, DIGEST_SIZE), "seed %d", (int)seed);
    }
}

/* Enough names that some share a checksum. Each comes twice, and those two keep their order. */
START_TEST(the_order_of_very_many_fields_is_ignored)
{
    const int names = 200000;
    struct buffer forward = {}, backward = {};
    for (int i = 0; i < 2 * names; i++) {
        uint64_t early = (uint64_t)(i % names), late = (uint64_t)(names - 1 - i / 2);
        buffer_printf(&forward, "%u-%u=%d&", unit_random(&early, UINT32_MAX), i % names, i / names);
        buffer_printf(&backward, "%u-%u=%d&", unit_random(&late, UINT32_MAX), names - 1 - i / 2,
                      i % 2);
    }
    ASSERT_COMPARES("", WITH(.type = FORM, .raw_body = buffer_slice(&forward)),
                    WITH(.type = FORM, .raw_body = buffer_slice(&backward)));
    buffer_free(&forward);
    buffer_free(&backward);
}

/* The output shares a block with the input, and must never catch up with it. */
START_TEST(numbers_that_grow_the_most_are_read_whole)
{
    struct buffer tight = {}, loose = {};
    for (int i = 0; i < 5000; i++) {
        buffer_add(&tight, i ? SLICE(",1.1") : SLICE("[1.1"));
        buffer_add(&loose, i ? SLICE(", 11e-1") : SLICE("[11e-1"));
    }
    buffer_add_byte(&tight, ']');
    buffer_add_byte(&loose, ']');
    ASSERT_COMPARES("", WITH(.type = JSON, .raw_body = buffer_slice(&tight)),
                    WITH(.type = JSON, .raw_body = buffer_slice(&loose)));
    buffer_free(&tight);
    buffer_free(&loose);
}

START_TEST(a_form_past_the_limit_is_refused_as_a_key)
{
    struct buffer form = {};
    for (int i = 0; i <= 1 << 22; i++)
        buffer_add(&form, SLICE("a&"));
    struct sample_result verdict =
        sample_judge(WITH(.key = "form:k", .type = FORM, .raw_body = buffer_slice(&form)));
    ck_assert_ptr_nonnull(strstr(verdict.error.text, "over 4194304 fields"));
    buffer_free(&form);
}

Suite *unit_suite(void)
{
    return UNIT_SUITE("respelling", respelling_keeps_the_fingerprint_and_a_changed_value_does_not,
                      the_order_of_very_many_fields_is_ignored,
                      numbers_that_grow_the_most_are_read_whole,
                      a_form_past_the_limit_is_refused_as_a_key);
}
