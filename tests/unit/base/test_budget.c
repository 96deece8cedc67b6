#include "base/budget.h"
#include "unit.h"

static const size_t MIB = (size_t)1024 * 1024;

START_TEST(large_holds_leave_room_for_smaller_ones)
{
    struct budget_hold large = {}, medium = {}, other = {};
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

START_TEST(a_refused_buffer_leaves_its_room_to_the_next)
{
    struct budget_hold first = {}, second = {};
    struct buffer first_body = {}, second_body = {};
    size_t refusals = budget_refusals();
    budget_set_limit(8 * MIB);
    buffer_add(&first_body, SLICE("first"));
    ck_assert(budget_request_or_free(&first, 3 * MIB, &first_body));
    ck_assert(budget_request_or_free(&second, 3 * MIB, &second_body));
    ck_assert_uint_eq(first_body.size, 5);

    ck_assert(!budget_request_or_free(&first, 3 * MIB + 1, &first_body));
    ck_assert_ptr_null(first_body.data);
    ck_assert(budget_request_or_free(&second, 6 * MIB, &second_body));
    ck_assert_uint_eq(budget_refusals(), refusals + 1);
    budget_set(&second, 0);
    ck_assert_uint_eq(budget_used(), 0);
}
END_TEST

START_TEST(a_full_budget_refuses_only_buffers_that_have_not_started)
{
    struct budget_hold reserved = {}, rest = {}, none = {};
    struct buffer empty = {}, started = {};
    budget_set_limit(8 * MIB);
    buffer_add(&started, SLICE("small"));
    ck_assert(budget_request_or_free(&reserved, 2 * MIB, &empty));
    budget_set(&rest, 6 * MIB);

    ck_assert(!budget_request_or_free(&none, 0, &empty));
    ck_assert(budget_request_or_free(&none, 0, &started));
    ck_assert(budget_request_or_free(&reserved, MIB, &empty));
    budget_set(&reserved, 0);
    budget_set(&rest, 0);
    buffer_free(&started);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("budget", large_holds_leave_room_for_smaller_ones,
                      a_refused_buffer_leaves_its_room_to_the_next,
                      a_full_budget_refuses_only_buffers_that_have_not_started);
}
