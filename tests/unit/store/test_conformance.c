/* Tests the store at $STORE_URL, with $STORE_PASSWORD, $STORE_SENTINEL_PASSWORD and $STORE_CA_FILE
 * if they are set. Without it, tests `memory:` and a new SQLite file. */
#include "conformance.h"

struct store *tested_store;
struct store_client tested_client;

static void open_url(const char *url)
{
    struct store_settings settings = test_settings(url);
    settings.password = getenv("STORE_PASSWORD");
    settings.sentinel_password = getenv("STORE_SENTINEL_PASSWORD");
    settings.ca_file = getenv("STORE_CA_FILE");
    tested_store = open_or_abort(&settings);
    store_client_start(&tested_client, tested_store);
}

static void open_named(void)
{
    open_url(getenv("STORE_URL"));
}

static void open_memory(void)
{
    open_url("memory:");
}

static void open_sqlite(void)
{
    open_url(scratch_url());
}

static void close_store(void)
{
    store_client_stop(&tested_client);
    store_close(tested_store);
}

static TCase *add_store(Suite *suite, const char *name, void (*open)(void))
{
    TCase *tests = unit_case(suite, name);
    tcase_add_checked_fixture(tests, open, close_store);
    conformance_add_operations(tests);
    conformance_add_races(tests);
    conformance_add_scans(tests);
    return tests;
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("store conformance");
    if (getenv("STORE_URL")) {
        add_store(suite, "store", open_named);
        return suite;
    }
    add_store(suite, "memory", open_memory);
    tcase_add_unchecked_fixture(add_store(suite, "sqlite", open_sqlite), scratch_create,
                                scratch_remove);
    return suite;
}
