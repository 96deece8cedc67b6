#include "store_client.h"

#include "base/log.h"
#include "store/health.h"

#include <stdio.h>
#include <unistd.h>

static const struct {
    const char *url, *cause;
} bad_urls[] = {
    {"", "starts with one of"},
    {"memory", "starts with one of"},
    {"hunter2", "starts with one of"},
    {"mysql://user:hunter2@db/records", "postgres:"},
    {"memory:hunter2", "nothing may follow"},
    {"sqlite:", "path of a file"},
    {"sqlite:/var/lib/", "path of a file"},
    {"sqlite://./records.db", "relative or absolute"},
    {"plugin:?hunter2", "path of a shared object"},
    {"plugin:/no/such.so?hunter2", "/no/such.so"},
    {"postgres:password=hunter2", "reads postgres://"},
    {"postgres://user:hunter2%zz@db/records", "percent-encoded"},
    {"postgres://user:hunter2@[::1/records", "malformed"},
    {"postgres://db/records?hunter2", "malformed"},
    {"postgres://user:a@hunter2@db/records", "%40"},
    {"postgres://user:hunter2/a@db/records", "%2F"},
    {"postgres://user:12/hunter2@db/records", "%2F"},
};

START_TEST(a_bad_url_is_explained_without_its_password)
{
    struct store_settings settings = test_settings(bad_urls[_i].url);
    struct error error;
    ck_assert(!store_check(&settings, &error));
    ck_assert_msg(strstr(error.text, bad_urls[_i].cause) && !strstr(error.text, "hunter2"), "%s",
                  error.text);
}

static const char *const good_urls[] = {
    "sqlite:/no/such/folder/records.db",
    "postgres://",
    "postgresql://user:a%40b%2Fc@one:5432,[::1]:5433/records?sslmode=require",
    "postgres:///records?host=/run/postgresql&user=me@corp",
    "postgres://db?user=me@corp",
};

START_TEST(a_good_url_passes_without_its_store)
{
    struct store_settings settings = test_settings(good_urls[_i]);
    struct error error;
    ck_assert_msg(store_check(&settings, &error), "%s", error.text);
}

START_TEST(settings_that_postgres_would_defeat_are_refused)
{
    struct error error;
    struct store_settings settings = test_settings("postgres://db/records?sslmode=prefer");
    settings.ca_file = "/ca.pem";
    ck_assert(!store_check(&settings, &error) && strstr(error.text, "verify-full"));

    settings.ca_file = nullptr;
    settings.prefix = "1234567890123456789012345678901234567890123456789";
    ck_assert(!store_check(&settings, &error) && strstr(error.text, "at most 48"));
}

static struct store_health health = {.name = "the store", .lock = PTHREAD_MUTEX_INITIALIZER};
static FILE *log_file;

static void capture_log(void)
{
    log_configure(LOG_LEVEL_INFO, LOG_FORMAT_TEXT);
    log_file = memory_check(tmpfile());
    dup2(fileno(log_file), STDERR_FILENO);
}

static int lines_with(const char *text)
{
    int count = 0;
    ck_assert_int_eq(fseek(log_file, 0, SEEK_SET), 0);
    for (char line[256]; fgets(line, sizeof line, log_file);)
        count += strstr(line, text) != nullptr;
    return count;
}

static void report(enum store_verb verb, enum store_result result)
{
    health_report(&health, verb, &(struct store_reply){.result = result, .failure = "why"});
}

START_TEST(a_full_store_that_replays_has_not_recovered)
{
    capture_log();
    for (int i = 0; i < 10; i++) {
        report(STORE_INSERT, STORE_FAILED);
        report(STORE_INSERT, STORE_FOUND);
        report(STORE_SWAP, STORE_APPLIED);
        report(STORE_SCAN, STORE_APPLIED);
    }
    ck_assert_int_eq(lines_with("failing: why"), 1);
    ck_assert_int_eq(lines_with("recovered"), 0);
    report(STORE_INSERT, STORE_APPLIED);
    report(STORE_INSERT, STORE_APPLIED);
    ck_assert_int_eq(lines_with("recovered"), 1);
}

START_TEST(a_flapping_store_does_not_flood_the_log)
{
    capture_log();
    for (int i = 0; i < 1000; i++) {
        report(STORE_INSERT, STORE_UNKNOWN);
        report(STORE_INSERT, STORE_APPLIED);
    }
    ck_assert_int_le(lines_with("failing"), 3);
    for (; lines_with("recovered") < lines_with("failing"); usleep(10000))
        report(STORE_INSERT, STORE_APPLIED);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("store");
    TCase *tests = unit_case(suite, "store");
    tcase_add_loop_test(tests, a_bad_url_is_explained_without_its_password, 0, COUNT_OF(bad_urls));
    tcase_add_loop_test(tests, a_good_url_passes_without_its_store, 0, COUNT_OF(good_urls));
    tcase_add_test(tests, settings_that_postgres_would_defeat_are_refused);
    tcase_add_test(tests, a_full_store_that_replays_has_not_recovered);
    tcase_add_test(tests, a_flapping_store_does_not_flood_the_log);
    return suite;
}
