#include "conformance.h"

enum {
    RECORDS = 1500
};

/* The ids of one test share their start, and end in their number. */
static struct store_id family;
static char filler[3 * STORE_SCAN_VALUE_SIZE];
static int sightings[RECORDS];

static struct store_id id_of(uint32_t number)
{
    struct store_id id = family;
    memcpy(id.bytes + STORE_ID_SIZE - sizeof number, &number, sizeof number);
    return id;
}

/* Sizes on both sides of where a scan may cut. */
static struct slice value_of(uint32_t number)
{
    size_t size = number % 100 < 3 ? STORE_SCAN_VALUE_SIZE - 1 + number % 100 : 1 + number % 100;
    return (struct slice){filler + number % 100, number == 50 ? sizeof filler - 100 : size};
}

static void fill(void)
{
    static struct trial trials[RECORDS];
    uint64_t seed = 1;
    for (size_t i = 0; i < sizeof filler; i++)
        filler[i] = (char)unit_random(&seed, 256);
    family = random_id();
    memset(sightings, 0, sizeof sightings);

    for (uint32_t i = 0; i < RECORDS; i++) {
        trials[i].op = insert_op(id_of(i), value_of(i), HOUR_MS);
        trial_submit(&tested_client, &trials[i]);
    }
    store_client_wait(&tested_client);
    for (uint32_t i = 0; i < RECORDS; i++)
        assert_result(&trials[i], STORE_APPLIED);
}

static void check_entry(const struct store_entry *entry)
{
    uint32_t number;
    if (memcmp(entry->id.bytes, family.bytes, STORE_ID_SIZE - sizeof number) != 0)
        return;
    memcpy(&number, entry->id.bytes + STORE_ID_SIZE - sizeof number, sizeof number);
    ck_assert_uint_lt(number, RECORDS);
    sightings[number]++;

    struct slice whole = value_of(number);
    ck_assert(slice_starts_with(whole, entry->value) &&
              slice_starts_with(entry->value, slice_first(whole, STORE_SCAN_VALUE_SIZE)));
    ck_assert(entry->remaining_ms > HOUR_MS / 2 && entry->remaining_ms <= HOUR_MS + 1);
}

static void on_page(struct trial *trial, const struct store_reply *reply)
{
    assert_result(trial, STORE_APPLIED);
    for (size_t i = 0; i < reply->page_size; i++)
        check_entry(&reply->page[i]);
}

/* False at the scan's end. */
static bool scan_page(struct store_cursor *cursor)
{
    struct trial trial = {.op = {.verb = STORE_SCAN, .cursor = cursor}, .on_reply = on_page};
    trial_submit(&tested_client, &trial);
    store_client_wait(&tested_client);
    *cursor = trial.next;
    ck_assert_uint_lt(strnlen(cursor->text, STORE_CURSOR_SIZE), STORE_CURSOR_SIZE);
    for (const char *c = cursor->text; *c; c++)
        ck_assert_msg(*c >= ' ' && *c <= '~', "a cursor is not printable");
    return cursor->text[0];
}

START_TEST(a_scan_shows_the_live_values)
{
    fill();
    assert_result(perform(&tested_client, delete_op(id_of(0), value_of(0))), STORE_APPLIED);
    assert_result(perform(&tested_client, swap_op(id_of(1), value_of(1), value_of(1), 1)),
                  STORE_APPLIED);
    perform_until(&tested_client, get_op(id_of(1)), STORE_ABSENT);

    for (struct store_cursor cursor = {}; scan_page(&cursor);)
        continue;
    for (int i = 0; i < RECORDS; i++)
        ck_assert_msg(!sightings[i] == (i < 2), "record %d appeared %d times", i, sightings[i]);
}

START_TEST(writes_between_pages_hide_nothing_from_a_scan)
{
    fill();
    uint64_t seed = 2;
    for (struct store_cursor cursor = {}; scan_page(&cursor);)
        for (int i = 0; i < 5; i++) {
            uint32_t even = 2 * unit_random(&seed, RECORDS / 2), odd = even + 1;
            perform(&tested_client, delete_op(id_of(odd), value_of(odd)));
            perform(&tested_client, swap_op(id_of(even), value_of(even), value_of(even), HOUR_MS));
            perform(&tested_client, insert_op(random_id(), SLICE("newcomer"), HOUR_MS));
        }
    for (int even = 0; even < RECORDS; even += 2)
        ck_assert_msg(sightings[even], "record %d was missed", even);
}

void conformance_add_scans(TCase *tests)
{
    tcase_add_test(tests, a_scan_shows_the_live_values);
    tcase_add_test(tests, writes_between_pages_hide_nothing_from_a_scan);
}
