#include "http/coding.h"
#include "unit.h"

#include <zlib.h>

enum {
    TEXT_SIZE = 300000
};

static bool decodes(const char *coding, struct slice body, size_t limit)
{
    struct header line = {.value = slice_of(coding), .kind = HEADER_CONTENT_ENCODING};
    struct buffer out = {};
    bool is_whole = coding_decode_request(&(struct headers){&line, 1, 1}, body, limit, &out);
    ck_assert(!is_whole || out.size == TEXT_SIZE);
    ck_assert(out.size <= 2 * limit + 1024);
    buffer_free(&out);
    return is_whole;
}

START_TEST(a_request_decodes_only_whole_and_within_its_limit)
{
    static Bytef text[TEXT_SIZE], coded[1024];
    uLongf size = sizeof coded;
    ck_assert_int_eq(compress(coded, &size, text, sizeof text), Z_OK);
    struct slice body = {(const char *)coded, size};

    ck_assert(decodes("Deflate", body, TEXT_SIZE));
    ck_assert(!decodes("deflate", body, TEXT_SIZE - 1));
    ck_assert(!decodes("deflate", body, 100));
    ck_assert(!decodes("deflate", slice_first(body, size - 1), TEXT_SIZE));
    ck_assert(!decodes("deflate", (struct slice){body.data, size + 1}, TEXT_SIZE));
    ck_assert(!decodes("deflate", (struct slice){}, TEXT_SIZE));
    ck_assert(!decodes("gzip", body, TEXT_SIZE));
    ck_assert(!decodes("br", body, TEXT_SIZE));
    ck_assert(!decodes("deflate, deflate", body, TEXT_SIZE));
}

Suite *unit_suite(void)
{
    return UNIT_SUITE("coding", a_request_decodes_only_whole_and_within_its_limit);
}
