#include "store/redis/map.h"
#include "store/redis/node.h"
#include "unit.h"

/* As CLUSTER KEYSLOT answers. */
static const struct {
    const char *key;
    int slot;
} slots[] = {
    {"123456789", 12739}, {"", 0},        {"a{b}c", 3300}, {"b", 3300},     {"a{}{b}", 15033},
    {"a{{b}}", 6215},     {"a{b", 13340}, {"a}b{", 6027},  {"é:ff", 11235},
};

START_TEST(a_key_has_the_slot_that_redis_gives_it)
{
    ck_assert_int_eq(redis_slot(slice_of(slots[_i].key)), slots[_i].slot);
}

static struct redis_node a = {.endpoint = {"a", 1}}, b = {.endpoint = {"b", 1}};
static struct redis_map map;

static void free_map(void)
{
    redis_map_set_all(&map, nullptr);
}

START_TEST(a_walk_visits_each_primary_once)
{
    struct redis_range ranges[] = {{30, 16383, &b}, {0, 9, &a}, {20, 29, &a}, {10, 19, &b}};
    redis_map_set(&map, ranges, COUNT_OF(ranges));
    ck_assert_ptr_eq(redis_map_owner(&map, 29), &a);
    ck_assert_ptr_eq(redis_map_owner(&map, 30), &b);
    ck_assert_int_eq(redis_map_next_primary(&map, 0), 10);
    ck_assert_int_eq(redis_map_next_primary(&map, 10), REDIS_SLOTS);
}

START_TEST(a_walk_does_not_skip_slots_that_nobody_serves)
{
    redis_map_set(&map, (struct redis_range[]){{0, 9, &a}, {11, 16383, &b}}, 2);
    ck_assert_int_eq(redis_map_next_primary(&map, 0), 10);
    ck_assert_ptr_null(redis_map_owner(&map, 10));
}

START_TEST(the_checksum_shows_a_slot_that_changed_hands)
{
    redis_map_set(&map, (struct redis_range[]){{0, 9, &a}, {10, 16383, &b}}, 2);
    uint32_t before = redis_map_checksum(&map);
    redis_map_set(&map, (struct redis_range[]){{0, 10, &a}, {11, 16383, &b}}, 2);
    ck_assert_uint_ne(redis_map_checksum(&map), before);
    redis_map_set(&map, (struct redis_range[]){{0, 9, &b}, {10, 16383, &a}}, 2);
    ck_assert_uint_ne(redis_map_checksum(&map), before);
    redis_map_set(&map, (struct redis_range[]){{10, 16383, &b}, {0, 9, &a}}, 2);
    ck_assert_uint_eq(redis_map_checksum(&map), before);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("redis map");
    TCase *tests = unit_case(suite, "map");
    tcase_add_checked_fixture(tests, nullptr, free_map);
    tcase_add_loop_test(tests, a_key_has_the_slot_that_redis_gives_it, 0, COUNT_OF(slots));
    tcase_add_test(tests, a_walk_visits_each_primary_once);
    tcase_add_test(tests, a_walk_does_not_skip_slots_that_nobody_serves);
    tcase_add_test(tests, the_checksum_shows_a_slot_that_changed_hands);
    return suite;
}
