#include "base/memo.h"
#include "unit.h"

enum {
    HOUR_MS = 3600 * 1000,
    CROWD = 100
};

static const uint8_t one[MEMO_DIGEST_SIZE] = {1}, two[MEMO_DIGEST_SIZE] = {2};

START_TEST(the_first_value_stays)
{
    MEMO(memo);
    uint8_t value[MEMO_DIGEST_SIZE], almost_one[MEMO_DIGEST_SIZE] = {1, [MEMO_DIGEST_SIZE - 1] = 1};
    ck_assert(!memo_get(&memo, (uint8_t[MEMO_DIGEST_SIZE]){}, value));
    ck_assert(memo_add(&memo, one, two, HOUR_MS));
    ck_assert(!memo_add(&memo, one, one, HOUR_MS));
    ck_assert(memo_get(&memo, one, value));
    ck_assert_mem_eq(value, two, sizeof value);
    ck_assert(!memo_get(&memo, almost_one, value));
}
END_TEST

START_TEST(an_expired_key_is_new_again)
{
    MEMO(memo);
    uint8_t value[MEMO_DIGEST_SIZE];
    ck_assert(memo_add(&memo, one, one, 0));
    ck_assert(!memo_get(&memo, one, value));
    ck_assert(memo_add(&memo, one, two, HOUR_MS));
    ck_assert(memo_get(&memo, one, value));
    ck_assert_mem_eq(value, two, sizeof value);
}
END_TEST

/* Keys that start alike compete for the same places. */
START_TEST(a_crowd_pushes_out_what_expires_first)
{
    MEMO(memo);
    uint8_t key[MEMO_DIGEST_SIZE] = {1}, value[MEMO_DIGEST_SIZE];
    ck_assert(memo_add(&memo, one, two, 1000L * HOUR_MS));
    for (key[2] = 1; key[2] <= CROWD; key[2]++)
        ck_assert(memo_add(&memo, key, key, (int64_t)key[2] * HOUR_MS));

    ck_assert(memo_get(&memo, one, value));
    key[2] = 1;
    ck_assert(!memo_get(&memo, key, value));
    key[2] = CROWD;
    ck_assert(memo_get(&memo, key, value));
    ck_assert_mem_eq(value, key, sizeof value);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("memo", the_first_value_stays, an_expired_key_is_new_again,
                      a_crowd_pushes_out_what_expires_first);
}
