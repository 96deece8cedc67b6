#include "claims/history.h"
#include "unit.h"

static struct history *history;

static void note(enum store_verb verb, int number, const char *value, enum store_result result)
{
    struct store_op op = {
        .verb = verb, .value = slice_of(value), .expected = slice_of(value), .ttl_ms = 60000};
    memcpy(&op.id, &number, sizeof number);
    history_note(history, &op, result);
}

/* The records in the order of a walk, with a minus before a release. */
static void assert_walk(bool all, const char *expected)
{
    struct buffer text = {};
    struct history_item item = {};
    for (history_rewind(history, all); history_next(history, &item);)
        buffer_printf(&text, "%s%.*s ", item.is_release ? "-" : "",
                      SLICE_ARGS(buffer_slice(&item.record)));
    assert_slice(slice_trim(buffer_slice(&text)), expected);
    buffer_free(&text);
    buffer_free(&item.record);
}

START_TEST(it_keeps_each_keys_latest_acknowledged_write)
{
    history = history_new(1 << 20);
    note(STORE_INSERT, 1, "a", STORE_APPLIED);
    note(STORE_INSERT, 2, "b", STORE_APPLIED);
    note(STORE_INSERT, 3, "c", STORE_APPLIED);
    note(STORE_SWAP, 1, "A", STORE_APPLIED);
    note(STORE_SWAP, 1, "lost", STORE_UNKNOWN);
    note(STORE_DELETE, 2, "another attempt", STORE_ABSENT);
    note(STORE_DELETE, 3, "c", STORE_ABSENT);
    assert_walk(true, "-c A b");

    /* The old server may have been the one to acknowledge it. */
    note(STORE_INSERT, 4, "late", STORE_APPLIED);
    history_mark(history, &(struct store_id){{2}});
    assert_walk(false, "late -c b");
    assert_walk(false, "-c");
    history_free(history);
}
END_TEST

START_TEST(the_oldest_make_room)
{
    history = history_new(1 << 16);
    for (int number = 0; number < 100000; number++)
        note(STORE_INSERT, number, "a record", STORE_APPLIED);
    struct history_item item = {};
    int next = 99999;
    for (history_rewind(history, true); history_next(history, &item); next--)
        ck_assert_mem_eq(&item.id, &next, sizeof next);
    ck_assert_int_gt(99999 - next, 400);
    ck_assert_int_lt(99999 - next, 800);
    buffer_free(&item.record);
    history_free(history);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("history", it_keeps_each_keys_latest_acknowledged_write,
                      the_oldest_make_room);
}
