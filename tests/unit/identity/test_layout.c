/* A list must read as its elements do alone, whatever their layouts let the reader guess. */
#include "base/memory.h"
#include "identity/json.h"
#include "unit.h"

static const char *const names[] = {"a",
                                    "ab",
                                    "b",
                                    "",
                                    "\\u0061",
                                    "a\\n",
                                    "a\\\"",
                                    "twenty-eight-bytes-of-a-name",
                                    "twenty-nine-bytes-of-one-name"};

/* Two objects from one `shape` differ only by `noise`. */
static void write_object(struct buffer *out, uint64_t shape, uint64_t *noise, int depth)
{
    const char *comma = "";
    buffer_add_byte(out, '{');
    for (uint32_t left = unit_random(&shape, depth ? 5 : 36); left; left--) {
        uint32_t name = unit_random(&shape, unit_random(&shape, 20) ? 4 : COUNT_OF(names));
        uint32_t kind = unit_random(&shape, depth < 2 ? 6 : 4), accident = unit_random(noise, 200);
        if (accident == 0)
            continue;
        buffer_printf(out, "%s\"%s\"%s: ", comma, names[accident == 1 ? 2 : name],
                      accident == 2 ? " " : "");
        comma = ",";
        if (kind < 4) {
            buffer_printf(out, "%u", unit_random(noise, 1000));
            continue;
        }
        buffer_add(out, kind == 5 ? SLICE("[") : SLICE(""));
        write_object(out, shape, noise, depth + 1);
        buffer_add(out, kind == 5 ? SLICE(",{\"a\":1}]") : SLICE(""));
    }
    buffer_add_byte(out, '}');
}

static struct slice canonical_of(struct slice text, struct arena *arena)
{
    struct slice canonical = {};
    struct error error;
    json_read(text, (struct json_probes){}, &canonical, arena, &error);
    return canonical;
}

/* Each call of `write` is one element. */
static void assert_list_reads_as_elements(void (*write)(struct buffer *out, uint64_t seed),
                                          uint64_t seed)
{
    struct arena arena = {};
    struct buffer list = {}, expected = {};
    buffer_add_byte(&expected, '[');
    for (int i = 0; i < 8; i++) {
        buffer_add_byte(&list, i ? ',' : '[');
        size_t start = list.size;
        write(&list, seed);
        buffer_add(&expected, canonical_of(slice_after(buffer_slice(&list), start), &arena));
    }
    buffer_add_byte(&list, ']');
    buffer_add_byte(&expected, ']');
    ck_assert(slice_equal(canonical_of(buffer_slice(&list), &arena), buffer_slice(&expected)));
    buffer_free(&list);
    buffer_free(&expected);
    arena_free(&arena);
}

static void write_noisy_object(struct buffer *out, uint64_t shape)
{
    static uint64_t noise;
    write_object(out, shape, &noise, 0);
}

START_TEST(a_list_reads_as_its_elements_do)
{
    for (uint64_t seed = 0; seed < 500; seed++)
        assert_list_reads_as_elements(write_noisy_object, seed);
}
END_TEST

/* Nested past the reader's gaps, with the numbers that grow most. */
static void write_deep_object(struct buffer *out, uint64_t numbers)
{
    for (int depth = 0; depth < 6; depth++)
        buffer_add(out, SLICE("{\"b\":1,\"a\":"));
    buffer_add(out, SLICE("[1"));
    while (numbers--)
        buffer_add(out, SLICE(",1.1"));
    buffer_add(out, SLICE("]}}}}}}"));
}

START_TEST(so_does_one_of_deep_objects_on_both_sides_of_the_large_size)
{
    for (uint64_t numbers = 0; numbers < 400; numbers++)
        assert_list_reads_as_elements(write_deep_object, numbers);
}
END_TEST

START_TEST(a_known_name_excuses_no_raw_control_character)
{
    struct arena arena = {};
    ck_assert(!canonical_of(SLICE("[{\"\\n\":1},{\"\\n\":1},{\"\n\":1}]"), &arena).size);
    arena_free(&arena);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("layout", a_list_reads_as_its_elements_do,
                      so_does_one_of_deep_objects_on_both_sides_of_the_large_size,
                      a_known_name_excuses_no_raw_control_character);
}
