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
    struct slice canonical = {0};
    struct error error;
    json_read(text, (struct json_probes){0}, &canonical, arena, &error);
    return canonical;
}

START_TEST(a_list_reads_as_its_elements_do)
{
    for (uint64_t seed = 0, noise = 0; seed < 500; seed++) {
        struct arena arena = {0};
        struct buffer list = {0}, expected = {0};
        buffer_add_byte(&expected, '[');
        for (int i = 0; i < 8; i++) {
            buffer_add_byte(&list, i ? ',' : '[');
            size_t start = list.size;
            write_object(&list, seed, &noise, 0);
            buffer_add(&expected, canonical_of(slice_after(buffer_slice(&list), start), &arena));
        }
        buffer_add_byte(&list, ']');
        buffer_add_byte(&expected, ']');
        ck_assert(slice_equal(canonical_of(buffer_slice(&list), &arena), buffer_slice(&expected)));
        buffer_free(&list);
        buffer_free(&expected);
        arena_free(&arena);
    }
}
END_TEST

START_TEST(a_known_name_excuses_no_raw_control_character)
{
    struct arena arena = {0};
    ck_assert(!canonical_of(SLICE("[{\"\\n\":1},{\"\\n\":1},{\"\n\":1}]"), &arena).size);
    arena_free(&arena);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("layout", a_list_reads_as_its_elements_do,
                      a_known_name_excuses_no_raw_control_character);
}
