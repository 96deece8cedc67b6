#include "engine/roster.h"
#include "engine/write_back.h"
#include "unit.h"

/* An attempt is named by its time. An operator's change has another token. */
#define BY_OWNER(time, change) \
    {.token = {{time}}, .attempt = {{time}}, .created_ms = (time), .revision = (change)}
#define BY_OPERATOR(time, change) \
    {.token = {{99}}, .attempt = {{time}}, .created_ms = (time), .revision = (change)}

static const struct {
    struct record own, found;
    enum write_back of_write, of_release;
} cases[] = {
    {BY_OWNER(1, 2), BY_OWNER(1, 1), WRITE_BACK_APPLIES, WRITE_BACK_APPLIES},
    {BY_OWNER(1, 1), BY_OWNER(1, 1), WRITE_BACK_NEEDLESS, WRITE_BACK_APPLIES},
    {BY_OWNER(1, 1), BY_OWNER(1, 2), WRITE_BACK_NEEDLESS, WRITE_BACK_NEEDLESS},
    {BY_OWNER(2, 0), BY_OWNER(1, 5), WRITE_BACK_APPLIES, WRITE_BACK_YIELDS},
    {BY_OWNER(1, 5), BY_OWNER(2, 0), WRITE_BACK_YIELDS, WRITE_BACK_YIELDS},
    {BY_OPERATOR(1, 1), BY_OWNER(1, 5), WRITE_BACK_APPLIES, WRITE_BACK_APPLIES},
    {BY_OWNER(1, 5), BY_OPERATOR(1, 1), WRITE_BACK_NEEDLESS, WRITE_BACK_NEEDLESS},
};

START_TEST(the_later_attempt_wins_and_then_the_later_change)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        ck_assert_int_eq(write_back_decide(&cases[i].own, false, &cases[i].found),
                         cases[i].of_write);
        ck_assert_int_eq(write_back_decide(&cases[i].own, true, &cases[i].found),
                         cases[i].of_release);

        struct buffer tombstone = {};
        tombstone_encode(&cases[i].own, &tombstone);
        struct store_id own = tombstone_id(&cases[i].own), found = tombstone_id(&cases[i].found);
        ck_assert_int_eq(
            memcmp(&own, &found, sizeof own) == 0 &&
                tombstone_covers(buffer_slice(&tombstone), record_rank(&cases[i].found)),
            cases[i].of_release == WRITE_BACK_APPLIES);
        buffer_free(&tombstone);
    }
}
END_TEST

START_TEST(only_pieces_that_cannot_return_are_unused)
{
    enum {
        NEITHER,
        OWN,
        FOUND
    };
    static const struct {
        struct record own, found;
        size_t of_write, of_release;
    } meetings[] = {
        {BY_OWNER(1, 2), BY_OWNER(1, 1), NEITHER, FOUND},
        {BY_OWNER(1, 1), BY_OWNER(1, 2), NEITHER, NEITHER},
        {BY_OWNER(2, 0), BY_OWNER(1, 5), NEITHER, NEITHER},
        {BY_OWNER(1, 5), BY_OPERATOR(2, 1), NEITHER, NEITHER},
        {BY_OPERATOR(1, 1), BY_OWNER(1, 5), FOUND, FOUND},
        {BY_OWNER(1, 5), BY_OPERATOR(1, 1), OWN, OWN},
    };
    for (size_t i = 0; i < COUNT_OF(meetings); i++) {
        struct record own = meetings[i].own, found = meetings[i].found;
        own.pieces_size = OWN;
        found.pieces_size = FOUND;
        ck_assert_uint_eq(write_back_unused_pieces(&own, false, &found).size, meetings[i].of_write);
        ck_assert_uint_eq(write_back_unused_pieces(&own, true, &found).size,
                          meetings[i].of_release);
    }
}
END_TEST

START_TEST(a_roster_is_bounded_and_reads_as_far_as_it_is_whole)
{
    static struct roster roster, read;
    for (uint64_t i = 1; i <= 1000; i++) {
        roster_add_server(&roster, i);
        roster_put(&roster, &(struct roster_member){i, 7, i % 2, (int64_t)i});
    }
    struct buffer value = {};
    roster_encode(&roster, &value);
    roster_decode(&read, buffer_slice(&value));
    ck_assert_uint_eq(read.member_count, ROSTER_MAX_MEMBERS);
    ck_assert(roster_has_server(&read, 1000) && !roster_has_server(&read, 1));
    ck_assert(roster_find(&read, 3)->is_busy && roster_find(&read, 3)->news == 7);

    roster_decode(&read, slice_first(buffer_slice(&value), value.size - 1));
    ck_assert_uint_eq(read.member_count, ROSTER_MAX_MEMBERS - 1);
    roster_remove_silent(&read, 500);
    ck_assert(!roster_find(&read, 499) && roster_find(&read, 500));
    roster_decode(&read, SLICE("not a roster"));
    ck_assert_uint_eq(read.member_count + read.server_count, 0);
    buffer_free(&value);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("write back", the_later_attempt_wins_and_then_the_later_change,
                      only_pieces_that_cannot_return_are_unused,
                      a_roster_is_bounded_and_reads_as_far_as_it_is_whole);
}
