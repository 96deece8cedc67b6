#include "conformance.h"

#include "base/clock.h"

enum {
    BRIEF_MS = 50,
    LARGE_SIZE = 8 << 20
};

static const struct trial *run(struct store_op op)
{
    return perform(&tested_client, op);
}

static struct store_id stored(struct slice value, int64_t ttl_ms)
{
    struct store_id id = random_id();
    assert_result(run(insert_op(id, value, ttl_ms)), STORE_APPLIED);
    return id;
}

static struct store_id expired(struct slice value)
{
    struct store_id id = stored(value, BRIEF_MS);
    perform_until(&tested_client, get_op(id), STORE_ABSENT);
    return id;
}

static struct store_op or_absent(struct store_op op)
{
    op.or_absent = true;
    return op;
}

/* For a lifetime set after `since_ms`. The slack is for clocks that tick coarsely. */
static void assert_lifetime(struct store_id id, int64_t ttl_ms, int64_t since_ms)
{
    const struct trial *trial = run(get_op(id));
    assert_result(trial, STORE_FOUND);
    ck_assert_int_le(trial->remaining_ms, ttl_ms + 1);
    ck_assert_int_ge(trial->remaining_ms, ttl_ms - (clock_ms() - since_ms) - 100);
}

START_TEST(first_insert_wins_and_later_ones_read_it)
{
    struct store_id id = random_id();
    assert_result(run(get_op(id)), STORE_ABSENT);
    assert_result(run(insert_op(id, SLICE("first"), HOUR_MS)), STORE_APPLIED);
    assert_found(run(insert_op(id, SLICE("second"), HOUR_MS)), SLICE("first"));
    assert_found(run(insert_op(id, SLICE("first"), HOUR_MS)), SLICE("first"));
    assert_found(run(get_op(id)), SLICE("first"));
}

START_TEST(every_byte_of_an_id_counts)
{
    struct store_id id = random_id();
    memcpy(id.bytes, "\0{}\r\n*'\\", 8);
    assert_result(run(insert_op(id, SLICE("value"), HOUR_MS)), STORE_APPLIED);
    for (int i = 0; i < STORE_ID_SIZE; i++) {
        struct store_id other = id;
        other.bytes[i] ^= 0x20;
        assert_result(run(get_op(other)), STORE_ABSENT);
    }
}

START_TEST(swap_needs_the_expected_start)
{
    struct store_id id = stored(SLICE("own\0er-1"), HOUR_MS);
    const struct slice stale[] = {SLICE("other"),      SLICE("own\0ex"), SLICE("OWN"), SLICE("wn"),
                                  SLICE("own\0er-1+"), SLICE("%"),       SLICE(".")};
    for (size_t i = 0; i < COUNT_OF(stale); i++) {
        struct store_op op = swap_op(id, stale[i], SLICE("lost"), HOUR_MS);
        assert_found(run(op), SLICE("own\0er-1"));
        assert_found(run(or_absent(op)), SLICE("own\0er-1"));
    }
    assert_result(run(swap_op(id, SLICE("own\0er"), SLICE("two"), HOUR_MS)), STORE_APPLIED);
    assert_found(run(swap_op(id, SLICE("own\0er"), SLICE("lost"), HOUR_MS)), SLICE("two"));
    assert_result(run(swap_op(id, SLICE("two"), SLICE("two"), HOUR_MS)), STORE_APPLIED);
    assert_result(run(swap_op(id, (struct slice){}, SLICE("three"), HOUR_MS)), STORE_APPLIED);
    assert_found(run(get_op(id)), SLICE("three"));
}

START_TEST(swap_writes_a_free_id_only_when_asked)
{
    struct store_id id = _i ? expired(SLICE("owner")) : random_id();
    struct store_op op = swap_op(id, SLICE("owner"), SLICE("result"), HOUR_MS);
    assert_result(run(op), STORE_ABSENT);
    assert_result(run(get_op(id)), STORE_ABSENT);
    assert_result(run(or_absent(op)), STORE_APPLIED);
    assert_found(run(get_op(id)), SLICE("result"));
    assert_result(run(or_absent(swap_op(id, SLICE("res"), SLICE("x"), HOUR_MS))), STORE_APPLIED);
    assert_found(run(get_op(id)), SLICE("x"));
}

START_TEST(delete_needs_the_expected_start)
{
    struct store_id id = stored(SLICE("owner-1"), HOUR_MS);
    assert_found(run(delete_op(id, SLICE("other"))), SLICE("owner-1"));
    assert_found(run(delete_op(id, SLICE("owner-1+"))), SLICE("owner-1"));
    assert_result(run(delete_op(id, SLICE("owner"))), STORE_APPLIED);
    assert_result(run(delete_op(id, SLICE("owner"))), STORE_ABSENT);
    assert_result(run(insert_op(id, SLICE("next"), HOUR_MS)), STORE_APPLIED);
}

START_TEST(an_expired_value_is_gone)
{
    int64_t start_ms = clock_us() / 1000;
    struct store_id id = expired(SLICE("old"));
    ck_assert_int_ge(clock_us() / 1000 - start_ms, BRIEF_MS - 10);
    assert_result(run(delete_op(id, SLICE("old"))), STORE_ABSENT);
    assert_result(run(delete_op(id, SLICE("other"))), STORE_ABSENT);

    id = expired(SLICE("old"));
    assert_result(run(insert_op(id, SLICE("new"), HOUR_MS)), STORE_APPLIED);
    assert_found(run(insert_op(id, SLICE("newer"), HOUR_MS)), SLICE("new"));
}

START_TEST(only_an_applied_write_sets_the_lifetime)
{
    const int64_t year_ms = (int64_t)HOUR_MS * 24 * 365;
    int64_t since_ms = clock_ms();
    struct store_id id = stored(SLICE("a"), HOUR_MS);
    assert_found(run(insert_op(id, SLICE("b"), year_ms)), SLICE("a"));
    assert_found(run(swap_op(id, SLICE("b"), SLICE("b"), year_ms)), SLICE("a"));
    assert_lifetime(id, HOUR_MS, since_ms);

    assert_result(run(swap_op(id, SLICE("a"), SLICE("b"), year_ms)), STORE_APPLIED);
    assert_lifetime(id, year_ms, since_ms);
    assert_result(run(swap_op(id, SLICE("b"), SLICE("c"), BRIEF_MS)), STORE_APPLIED);
    perform_until(&tested_client, get_op(id), STORE_ABSENT);
}

START_TEST(the_remaining_lifetime_runs_down)
{
    struct store_id id = stored(SLICE("value"), HOUR_MS);
    while (run(get_op(id))->remaining_ms > HOUR_MS - BRIEF_MS)
        continue;
    int64_t told_ms = run(insert_op(id, SLICE("other"), HOUR_MS))->remaining_ms;
    ck_assert(told_ms == STORE_LIFETIME_UNTOLD ||
              (told_ms > HOUR_MS / 2 && told_ms <= HOUR_MS - BRIEF_MS));
}

static const size_t value_sizes[] = {0, 1, 256, 4096, 70000, LARGE_SIZE + 4096};

START_TEST(values_come_back_byte_for_byte)
{
    size_t size = value_sizes[_i];
    uint64_t seed = 1;
    char *bytes = memory_alloc(size + 1);
    for (size_t i = 0; i <= size; i++)
        bytes[i] = (char)(i < 256 ? i : unit_random(&seed, 256));
    struct slice first = {bytes, size}, second = {bytes + 1, size};

    struct store_id id = stored(first, HOUR_MS);
    assert_found(run(insert_op(id, SLICE("other"), HOUR_MS)), first);
    assert_result(run(swap_op(id, slice_first(first, 17), second, HOUR_MS)), STORE_APPLIED);
    assert_found(run(get_op(id)), second);
    assert_result(run(delete_op(id, slice_first(second, 17))), STORE_APPLIED);
    free(bytes);
}

START_TEST(large_values_come_back_in_a_burst_of_small_ones)
{
    static const char large[100000] = "large";
    const struct slice values[] = {SLICE("small"), {large, sizeof large}};
    struct store_id ids[] = {stored(values[0], HOUR_MS), stored(values[1], HOUR_MS)};
    static struct trial trials[48];
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trials[i].op = get_op(ids[i % 2]);
        trial_submit(&tested_client, &trials[i]);
    }
    store_client_wait(&tested_client);
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        assert_found(&trials[i], values[i % 2]);
}

void conformance_add_operations(TCase *tests)
{
    tcase_add_test(tests, first_insert_wins_and_later_ones_read_it);
    tcase_add_test(tests, every_byte_of_an_id_counts);
    tcase_add_test(tests, swap_needs_the_expected_start);
    tcase_add_loop_test(tests, swap_writes_a_free_id_only_when_asked, 0, 2);
    tcase_add_test(tests, delete_needs_the_expected_start);
    tcase_add_test(tests, an_expired_value_is_gone);
    tcase_add_test(tests, only_an_applied_write_sets_the_lifetime);
    tcase_add_test(tests, the_remaining_lifetime_runs_down);
    tcase_add_loop_test(tests, values_come_back_byte_for_byte, 0, COUNT_OF(value_sizes));
    tcase_add_test(tests, large_values_come_back_in_a_burst_of_small_ones);
}
