#include "store/sqlite/database.h"
#include "store_client.h"

#include <signal.h>
#include <sqlite3.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

static struct store_settings settings;
static struct store *store;
static struct store_client client;
static const char *path;
static const char kilobyte[1024];

static void choose_file(void)
{
    settings = test_settings(scratch_url());
    path = settings.url + strlen("sqlite:");
}

static void start(void)
{
    store = open_or_abort(&settings);
    store_client_start(&client, store);
}

static void stop(void)
{
    store_client_stop(&client);
    store_close(store);
}

static const struct trial *insert_kilobyte(struct store_id id, int64_t ttl_ms)
{
    return perform(&client, insert_op(id, (struct slice){kilobyte, sizeof kilobyte}, ttl_ms));
}

static void run_sql(const char *sql)
{
    sqlite3 *database;
    ck_assert_int_eq(sqlite3_open(path, &database), SQLITE_OK);
    ck_assert_int_eq(sqlite3_exec(database, sql, nullptr, nullptr, nullptr), SQLITE_OK);
    sqlite3_close(database);
}

static void assert_refused(const char *cause)
{
    struct error error;
    ck_assert(!store_open(&settings, &error));
    ck_assert_msg(strstr(error.text, cause) && strstr(error.text, path), "%s", error.text);
}

START_TEST(a_second_opening_is_refused)
{
    start();
    assert_refused("in use by another process");
    assert_result(insert_kilobyte(random_id(), HOUR_MS), STORE_APPLIED);
    stop();
}

START_TEST(a_later_schema_is_refused)
{
    start();
    stop();
    run_sql("PRAGMA user_version = 2");
    assert_refused("schema version 2");
}

START_TEST(another_programs_database_is_left_alone)
{
    run_sql("CREATE TABLE records (title)");
    struct stat before, after;
    stat(path, &before);
    assert_refused("some other program's database");
    stat(path, &after);
    ck_assert(!memcmp(&before.st_mtim, &after.st_mtim, sizeof after.st_mtim));
}

START_TEST(a_file_that_is_no_database_is_refused)
{
    FILE *file = memory_check(fopen(path, "w"));
    fputs("[store]\nurl = memory:\n", file);
    fclose(file);
    assert_refused("not a database");
}

START_TEST(a_full_store_refuses_only_new_ids)
{
    if (_i)
        settings.url = "memory:";
    settings.max_size = 128 << 10;
    start();
    struct store_id ids[128];
    size_t count = 0;
    while (insert_kilobyte(ids[count] = random_id(), HOUR_MS)->result == STORE_APPLIED)
        ck_assert_uint_lt(++count, COUNT_OF(ids));
    ck_assert_uint_gt(count, 64);

    const struct trial *refused = insert_kilobyte(random_id(), HOUR_MS);
    assert_result(refused, STORE_FAILED);
    ck_assert(strstr(refused->failure.text, "max_size"));
    assert_result(insert_kilobyte(ids[0], HOUR_MS), STORE_FOUND);

    static const char answer[4096];
    for (size_t i = 0; i < count; i++) {
        struct store_op op = swap_op(ids[i], SLICE(""), (struct slice){answer, sizeof answer}, 1);
        assert_result(perform(&client, op), STORE_APPLIED);
    }
    perform_until(&client, insert_op(random_id(), SLICE("room again"), HOUR_MS), STORE_APPLIED);
    stop();
}

START_TEST(sweeping_keeps_up_with_writing)
{
    start();
    static struct trial trials[100];
    for (int round = 0; round < 100; round++) {
        for (size_t i = 0; i < COUNT_OF(trials); i++) {
            trials[i].op = insert_op(random_id(), (struct slice){kilobyte, sizeof kilobyte}, 1);
            trial_submit(&client, &trials[i]);
        }
        store_client_wait(&client);
        perform_until(&client, get_op(trials[COUNT_OF(trials) - 1].op.id), STORE_ABSENT);
    }
    stop();
    struct stat file;
    ck_assert(stat(path, &file) == 0 && file.st_size < 1 << 20);
}

START_TEST(prefetching_finds_the_page_that_has_an_id)
{
    start();
    stop();
    run_sql("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 40000)"
            " INSERT INTO records SELECT i, randomblob(16), 1, x'' FROM n");
    struct database *database = memory_check(database_open(path, 0, &(struct error){}));
    database->prefetch.is_wanted = true;

    sqlite3_stmt *rows = database->statements[SQL_EXPIRED];
    sqlite3_bind_int64(rows, 1, 1);
    size_t found = 0;
    for (int i = 0; i < 1000 && sqlite3_step(rows) == SQLITE_ROW; i++) {
        const struct store_id *id = sqlite3_column_blob(rows, 2);
        char page[4096];
        off_t start = (prefetch_id(&database->prefetch, id) - 1) * (off_t)sizeof page;
        ck_assert_int_eq(pread(database->prefetch.fd, page, sizeof page, start), sizeof page);
        found += memmem(page, sizeof page, id, sizeof *id) != nullptr;
    }
    ck_assert_int_eq(database->prefetch.depth, 3);
    ck_assert_uint_gt(found, 950); /* one id for each leaf is in a page above */
    database_close(database);
}

/* Makes SQLite's writes fail from `size` bytes into a file on. */
static void limit_files_to(rlim_t size)
{
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit limit;
    getrlimit(RLIMIT_FSIZE, &limit);
    limit.rlim_cur = size < limit.rlim_max ? size : limit.rlim_max;
    setrlimit(RLIMIT_FSIZE, &limit);
}

START_TEST(a_failed_commit_shows_nothing_of_itself_and_spares_reads)
{
    start();
    struct store_id old = random_id(), new = random_id();
    assert_result(perform(&client, insert_op(old, SLICE("old"), HOUR_MS)), STORE_APPLIED);

    static struct trial batch[4];
    batch[0].op = insert_op(new, SLICE("first"), HOUR_MS);
    batch[1].op = insert_op(new, SLICE("second"), HOUR_MS);
    batch[2].op = swap_op(old, SLICE("old"), SLICE("changed"), HOUR_MS);
    batch[3].op = insert_op(old, SLICE("retry"), HOUR_MS);
    limit_files_to(16 << 10);
    for (size_t i = 0; i < COUNT_OF(batch); i++)
        trial_submit(&client, &batch[i]);
    store_client_wait(&client);
    limit_files_to(RLIM_INFINITY);

    assert_result(&batch[0], STORE_UNKNOWN);
    assert_result(&batch[1], STORE_FAILED);
    assert_result(&batch[2], STORE_UNKNOWN);
    assert_found(&batch[3], SLICE("old"));
    assert_result(perform(&client, batch[0].op), STORE_APPLIED);
    stop();
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("sqlite");
    TCase *tests = unit_case(suite, "sqlite");
    tcase_add_unchecked_fixture(tests, scratch_create, scratch_remove);
    tcase_add_checked_fixture(tests, choose_file, nullptr);
    tcase_add_test(tests, a_second_opening_is_refused);
    tcase_add_test(tests, a_later_schema_is_refused);
    tcase_add_test(tests, another_programs_database_is_left_alone);
    tcase_add_test(tests, a_file_that_is_no_database_is_refused);
    tcase_add_loop_test(tests, a_full_store_refuses_only_new_ids, 0, 2);
    tcase_add_test(tests, sweeping_keeps_up_with_writing);
    tcase_add_test(tests, prefetching_finds_the_page_that_has_an_id);
    tcase_add_test(tests, a_failed_commit_shows_nothing_of_itself_and_spares_reads);
    return suite;
}
