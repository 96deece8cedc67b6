#include "engine/decide.h"
#include "unit.h"

#define HEAD(state) "\x01tttttttttttttttt" state "ccccccccccccccccffffffffffffffff\xac\x02"
#define FOR_OPERATORS "\x04POST\x04/pay\x02r1"

/* Format version 1, as released. These bytes never change. */
static const struct slice running = SLICE_INIT(HEAD("R") FOR_OPERATORS "\xe8\x07\x05");
static const struct slice unknown = SLICE_INIT(HEAD("U") FOR_OPERATORS);
static const struct slice not_stored = SLICE_INIT(HEAD("N") FOR_OPERATORS "\xc9\x01");
static const struct slice done =
    SLICE_INIT(HEAD("D") FOR_OPERATORS "\xc9\x01\x04Made\x0aX-A:1\nB:2\nbody\0\xff");

static const struct identity same = {.caller = {"cccccccccccccccc"},
                                     .fingerprint = {"ffffffffffffffff"}};

static enum verdict verdict_on(const struct identity *identity, struct slice value,
                               int64_t remaining_ms)
{
    struct record record;
    return decide_retry(
        identity, &(struct store_entry){.value = value, .remaining_ms = remaining_ms}, &record);
}

START_TEST(version_1_reads_and_writes_the_same_bytes)
{
    const struct slice samples[] = {running, unknown, not_stored, done};
    struct record record;
    for (size_t i = 0; i < COUNT_OF(samples); i++) {
        struct buffer encoded = {0};
        ck_assert(record_decode(&record, samples[i]));
        record_encode(&record, &encoded);
        ck_assert(slice_equal(buffer_slice(&encoded), samples[i]));
        buffer_free(&encoded);
    }
    ck_assert_int_eq(record.created_ms, 300);
    ck_assert_int_eq(record.status, 201);
    assert_slice(record.path, "/pay");
    assert_slice(record.request_id, "r1");
    assert_slice(record.reason, "Made");
    assert_slice(record.header_lines, "X-A:1\nB:2\n");
    ck_assert(slice_equal(record.body, SLICE("body\0\xff")));
}
END_TEST

START_TEST(a_generated_request_id_takes_no_room)
{
    struct record record;
    struct buffer encoded = {0};
    ck_assert(record_decode(&record, unknown));
    record.request_id = SLICE("74747474747474747474747474747474");
    record_encode(&record, &encoded);
    ck_assert_uint_eq(encoded.size, unknown.size - 2);
    ck_assert(record_decode(&record, buffer_slice(&encoded)));
    assert_slice(record.request_id, "74747474747474747474747474747474");
    buffer_free(&encoded);
}
END_TEST

START_TEST(a_damaged_or_newer_record_is_unreadable)
{
    for (size_t size = 0; size < running.size; size++)
        ck_assert_int_eq(verdict_on(&same, slice_first(running, size), 1), VERDICT_UNREADABLE);
    const struct slice others[] = {
        SLICE("\x02ttttttttttttttttUccccccccccccccccffffffffffffffff\x01" FOR_OPERATORS),
        SLICE(HEAD("X") FOR_OPERATORS),
        SLICE(HEAD("N") FOR_OPERATORS "\x65"),
        SLICE(HEAD("D") FOR_OPERATORS "\xc9\x01\x00\x06X:1\r2\n"),
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        ck_assert_int_eq(verdict_on(&same, others[i], 1), VERDICT_UNREADABLE);
}
END_TEST

START_TEST(the_caller_comes_first_then_the_fingerprint_then_the_state)
{
    struct identity other = same;
    other.fingerprint.bytes[15] ^= 1;
    ck_assert_int_eq(verdict_on(&other, running, 1), VERDICT_REQUEST_MISMATCH);
    other.caller.bytes[15] ^= 1;
    ck_assert_int_eq(verdict_on(&other, done, 1), VERDICT_CALLER_MISMATCH);

    ck_assert_int_eq(verdict_on(&same, done, STORE_LIFETIME_UNTOLD), VERDICT_REPLAY);
    ck_assert_int_eq(verdict_on(&same, not_stored, 1), VERDICT_NOT_STORED);
    ck_assert_int_eq(verdict_on(&same, unknown, 1), VERDICT_OUTCOME_UNKNOWN);
}
END_TEST

START_TEST(a_lease_lapses_by_the_remaining_lifetime)
{
    ck_assert_int_eq(verdict_on(&same, running, STORE_LIFETIME_UNTOLD), VERDICT_NEEDS_LIFETIME);
    ck_assert_int_eq(verdict_on(&same, running, 1001), VERDICT_IN_PROGRESS);
    ck_assert_int_eq(verdict_on(&same, running, 1000), VERDICT_OUTCOME_UNKNOWN);

    struct record record;
    ck_assert(record_decode(&record, running));
    ck_assert_int_eq(record_effective_state(&record, STORE_LIFETIME_UNTOLD), RECORD_RUNNING);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("record", version_1_reads_and_writes_the_same_bytes,
                      a_generated_request_id_takes_no_room, a_damaged_or_newer_record_is_unreadable,
                      the_caller_comes_first_then_the_fingerprint_then_the_state,
                      a_lease_lapses_by_the_remaining_lifetime);
}
