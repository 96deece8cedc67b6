#include "base/budget.h"
#include "unit.h"

static const size_t MIB = (size_t)1024 * 1024;

START_TEST(large_shares_leave_room_for_smaller_ones)
{
    struct share large = {0}, medium = {0}, other = {0};
    budget_set_limit(8 * MIB);
    ck_assert(!budget_request(&large, 6 * MIB + 1));
    ck_assert(budget_request(&large, 6 * MIB));
    ck_assert(budget_request(&medium, MIB));
    ck_assert(!budget_request(&other, MIB / 2));
    ck_assert(budget_request(&other, 1024));
    ck_assert_uint_eq(budget_used(), 7 * MIB + 1024);

    budget_set(&large, 9 * MIB);
    ck_assert(!budget_request(&other, 2048));
    budget_set(&large, 0);
    budget_set(&medium, 0);
    budget_set(&other, 0);
    ck_assert_uint_eq(budget_used(), 0);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("budget", large_shares_leave_room_for_smaller_ones);
}
