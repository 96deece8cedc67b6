#include "engine/seal.h"
#include "engine/write_back.h"
#include "unit.h"

static const struct sha256 caller_key = {{9}};
static const struct record running = {.id = {{1}}, .token = {{2}}, .attempt = {{2}}, .status = 201};
static char body[4 * PIECE_SIZE];

static struct sealer *seal_body(size_t size, struct buffer *value, struct record *record)
{
    for (size_t i = 0; i < size; i++)
        body[i] = (char)(i % 251);
    struct stored_response response = {.reason = SLICE("OK"), .body = {body, size}};
    struct sealer *sealer = seal_record(&running, &response, &caller_key, value);
    ck_assert(record_decode(record, &running.id, buffer_slice(value)));
    ck_assert_uint_le(record->response.size, LARGEST_INLINE_RESPONSE);
    ck_assert_int_eq(sealer != nullptr, record->pieces_size != 0);
    return sealer;
}

/* Takes the pieces in a random order, some more than once. */
static struct buffer join(struct sealer *sealer, const struct pieces *pieces, uint64_t random)
{
    struct buffer sealed = {}, value = {};
    buffer_presize(&sealed, pieces->size);
    sealed.size = pieces->size;
    size_t count = pieces_count(pieces);
    for (unsigned missing = (1U << count) - 1; missing;) {
        size_t number = unit_random(&random, (uint32_t)count);
        value.size = 0;
        sealer_add_piece(sealer, number, &value);
        ck_assert(!piece_place(pieces, number, slice_first(buffer_slice(&value), value.size - 1),
                               sealed.data));
        ck_assert(piece_place(pieces, number, buffer_slice(&value), sealed.data));
        missing &= ~(1U << number);
    }
    buffer_free(&value);
    return sealed;
}

/* Whether the response opens, with one byte of its pieces changed by `damage`. */
static bool opens(size_t size, char damage)
{
    struct buffer value = {}, sealed = {};
    struct arena arena = {};
    struct record record;
    struct stored_response opened;
    struct sealer *sealer = seal_body(size, &value, &record);
    bool is_open = seal_open(&record, &caller_key, nullptr, &opened, &arena);
    if (sealer) {
        struct sha256 key;
        struct pieces pieces = pieces_of(&record);
        ck_assert(!is_open && seal_find_key(&record, &caller_key, nullptr, &key));
        sealed = join(sealer, &pieces, size);
        sealed.data[size / 2] = (char)(sealed.data[size / 2] ^ damage);
        is_open = seal_open_pieces(&key, &sealed, &opened, &arena);
    }
    if (is_open)
        ck_assert(slice_equal(opened.body, (struct slice){body, size}));
    sealer_free(sealer);
    buffer_free(&sealed);
    buffer_free(&value);
    arena_free(&arena);
    return is_open;
}

START_TEST(a_response_opens_wherever_its_end_and_its_tag_fall)
{
    for (size_t short_by = 0; short_by < 32; short_by++) {
        ck_assert(opens(LARGEST_INLINE_RESPONSE - short_by, 0));
        ck_assert(opens((size_t)3 * PIECE_SIZE - short_by, 0));
    }
}
END_TEST

START_TEST(an_altered_piece_does_not_open)
{
    ck_assert(!opens(sizeof body, 1));
}
END_TEST

START_TEST(a_record_with_pieces_can_lose_its_response)
{
    struct buffer value = {}, shorter = {};
    struct record record;
    sealer_free(seal_body(sizeof body, &value, &record));
    ck_assert(record_drop_response(&running.id, buffer_slice(&value), &shorter));
    ck_assert(record_decode(&record, &running.id, buffer_slice(&shorter)));
    ck_assert(record.state == RECORD_DONE_NOT_STORED && !record.pieces_size);
    buffer_free(&value);
    buffer_free(&shorter);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("pieces", a_response_opens_wherever_its_end_and_its_tag_fall,
                      an_altered_piece_does_not_open, a_record_with_pieces_can_lose_its_response);
}
