#include "store/memory/table.h"
#include "store_client.h"

#include <stdlib.h>

enum {
    IDS = 500,
    LATEST_MS = 100
};

START_TEST(exactly_the_expired_rows_are_removed)
{
    struct table table;
    table_init(&table, 64 << 10);
    size_t empty = table.used;
    struct store_id ids[IDS];
    int64_t expiries[IDS] = {};
    for (size_t i = 0; i < IDS; i++)
        ids[i] = random_id();

    unsigned short seed[3] = {1, 2, 3};
    for (int step = 0; step < 20 * IDS; step++) {
        size_t i = (size_t)nrand48(seed) % IDS;
        if (expiries[i])
            table_remove(&table, table_find(&table, &ids[i]));
        expiries[i] = nrand48(seed) % 4 ? 1 + nrand48(seed) % LATEST_MS : 0;
        if (expiries[i])
            table_add(&table, &ids[i], SLICE("value"), expiries[i]);
    }
    for (int64_t now_ms = 0; now_ms <= LATEST_MS; now_ms += 5) {
        while (table_remove_expired(&table, now_ms)) {
        }
        for (size_t i = 0; i < IDS; i++)
            ck_assert_int_eq(table_find(&table, &ids[i]) != nullptr, expiries[i] > now_ms);
    }
    ck_assert_uint_eq(table.used, empty);
    table_free(&table);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("memory store");
    tcase_add_test(unit_case(suite, "table"), exactly_the_expired_rows_are_removed);
    return suite;
}
