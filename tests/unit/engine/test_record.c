#include "engine/decide.h"
#include "identity/sample.h"
#include "unit.h"

/* Format 1, as released, for the request `ASKED`. These bytes never change. */
#define ASKED WITH(.lines = "Authorization: Bearer a\nX_Api_Key: 2\nCookie: s=1", .certificate = 7)
#define CALLER "\x3e\xe4\xcf\xa6\xdb\x5a\xee\x6d\xf7\x72\x0b\x18\x8d\x7f\xed\x9b"
#define FINGERPRINT "\x00\x45\xb1\x4d\xbd\x77\x95\xc4\xde\x5d\x21\x2e\x52\x37\x29\x9a"
#define HEAD(state) "\x01tttttttttttttttt" state CALLER FINGERPRINT "\xac\x02"
#define FOR_OPERATORS "\x04POST\x04/pay\x02r1"

static const struct slice running = SLICE_INIT(HEAD("R") FOR_OPERATORS "\xe8\x07\x05");
static const struct slice unknown = SLICE_INIT(HEAD("U") FOR_OPERATORS);
static const struct slice not_stored = SLICE_INIT(HEAD("N") FOR_OPERATORS "\xc9\x01");
static const struct slice done =
    SLICE_INIT(HEAD("D") FOR_OPERATORS "\xc9\x01\x04Made\x0aX-A:1\nB:2\nbody\0\xff");

/* A response that does not open counts as unreadable. */
static enum verdict verdict_on(struct sample sample, struct slice value, int64_t remaining_ms)
{
    struct built_sample built;
    struct finding finding;
    struct stored_response response;
    sample_identify(&built, sample);
    enum verdict verdict =
        decide_retry(&built.identity,
                     &(struct store_entry){.value = value, .remaining_ms = remaining_ms}, &finding);
    if (verdict == VERDICT_REPLAY && !seal_open(&finding.record, &finding.caller_key,
                                                &built.rules.secrets, &response, &built.arena))
        verdict = VERDICT_UNREADABLE;
    sample_free(&built);
    return verdict;
}

static struct buffer seal_sample(struct sample sample)
{
    struct built_sample built;
    sample_identify(&built, sample);
    struct record record = {
        .id = built.identity.id, .digests = built.identity.digests, .status = 201};
    struct stored_response response = {.reason = SLICE("Made"), .body = SLICE("IBAN DE89")};
    headers_add(&response.headers, &built.arena, SLICE("Refresh-Token"), SLICE("live"));
    struct buffer value = {};
    seal_record(&record, &response, &built.identity.caller_key, &value);
    sample_free(&built);
    return value;
}

START_TEST(format_1_opens_whole)
{
    struct record record;
    struct stored_response response;
    struct arena arena = {};
    ck_assert(record_decode(&record, &(struct store_id){}, done));
    ck_assert(seal_open(&record, nullptr, &(struct secrets){}, &response, &arena));
    ck_assert_int_eq(record.created_ms, 300);
    ck_assert_int_eq(record.status, 201);
    assert_slice(record.path, "/pay");
    assert_slice(record.request_id, "r1");
    assert_slice(response.reason, "Made");
    ck_assert_uint_eq(response.headers.count, 2);
    assert_slice(response.headers.lines[0].name, "X-A");
    assert_slice(response.headers.lines[1].value, "2");
    ck_assert(slice_equal(response.body, SLICE("body\0\xff")));
    arena_free(&arena);
}
END_TEST

START_TEST(a_generated_request_id_takes_no_room)
{
    struct record record;
    struct buffer given = {}, generated = {};
    ck_assert(record_decode(&record, &(struct store_id){}, unknown));
    record_encode(&record, &given);
    record.request_id = SLICE("74747474747474747474747474747474");
    record_encode(&record, &generated);
    ck_assert_uint_eq(generated.size, given.size - 2);
    ck_assert(record_decode(&record, &(struct store_id){}, buffer_slice(&generated)));
    assert_slice(record.request_id, "74747474747474747474747474747474");
    buffer_free(&given);
    buffer_free(&generated);
}
END_TEST

START_TEST(a_damaged_or_newer_record_is_unreadable)
{
    for (size_t size = 0; size < running.size; size++)
        ck_assert_int_eq(verdict_on(ASKED, slice_first(running, size), 1), VERDICT_UNREADABLE);
    const struct slice others[] = {
        SLICE("\x03ttttttttttttttttU" CALLER FINGERPRINT "\x01" FOR_OPERATORS),
        SLICE(HEAD("X") FOR_OPERATORS),
        SLICE(HEAD("N") FOR_OPERATORS "\x65"),
        SLICE(HEAD("D") FOR_OPERATORS "\xc9\x01\x00\x06X:1\r2\n"),
    };
    for (size_t i = 0; i < COUNT_OF(others); i++)
        ck_assert_int_eq(verdict_on(ASKED, others[i], 1), VERDICT_UNREADABLE);
}
END_TEST

START_TEST(a_sealed_record_shows_nothing_and_takes_no_edit)
{
    struct buffer value = seal_sample(ASKED);
    ck_assert_int_eq(verdict_on(ASKED, buffer_slice(&value), 1), VERDICT_REPLAY);
    ck_assert(!memmem(value.data, value.size, "IBAN", 4));
    ck_assert(!memmem(value.data, value.size, "Refresh", 7));
    for (size_t i = 0; i < value.size; i++) {
        ck_assert_int_eq(verdict_on(ASKED, (struct slice){value.data, i}, 1), VERDICT_UNREADABLE);
        value.data[i] ^= 1;
        ck_assert_int_eq(verdict_on(ASKED, buffer_slice(&value), 1), VERDICT_UNREADABLE);
        value.data[i] ^= 1;
    }
    struct sample other_key = ASKED;
    other_key.key_lines = "Idempotency-Key: other";
    ck_assert_int_eq(verdict_on(other_key, buffer_slice(&value), 1), VERDICT_UNREADABLE);
    buffer_free(&value);
}
END_TEST

START_TEST(a_status_that_was_edited_with_care_does_not_open)
{
    struct record record;
    struct buffer value = seal_sample(ASKED), edited = {};
    struct store_id id = sample_judge(ASKED).identity.id;
    ck_assert(record_decode(&record, &id, buffer_slice(&value)));
    record.status = 402;
    record_encode(&record, &edited);
    ck_assert(record_decode(&record, &id, buffer_slice(&edited)));
    ck_assert_int_eq(verdict_on(ASKED, buffer_slice(&edited), 1), VERDICT_UNREADABLE);
    buffer_free(&value);
    buffer_free(&edited);
}
END_TEST

START_TEST(a_record_needs_its_secret)
{
    struct buffer value = seal_sample(WITH(.secrets = {"a"}));
    struct slice sealed = buffer_slice(&value);
    ck_assert_int_eq(verdict_on(WITH(.secrets = {"b", "a"}), sealed, 1), VERDICT_REPLAY);
    ck_assert_int_eq(verdict_on(WITH(.secrets = {"b"}), sealed, 1), VERDICT_SECRET_MISSING);
    ck_assert_int_eq(verdict_on(WITH(), sealed, 1), VERDICT_SECRET_MISSING);
    buffer_free(&value);
}
END_TEST

START_TEST(the_caller_comes_first_then_the_fingerprint_then_the_state)
{
    struct sample other = ASKED;
    other.body = "other";
    ck_assert_int_eq(verdict_on(other, running, 1), VERDICT_REQUEST_MISMATCH);
    other.certificate++;
    ck_assert_int_eq(verdict_on(other, done, 1), VERDICT_CALLER_MISMATCH);

    ck_assert_int_eq(verdict_on(ASKED, done, STORE_LIFETIME_UNTOLD), VERDICT_REPLAY);
    ck_assert_int_eq(verdict_on(ASKED, not_stored, 1), VERDICT_NOT_STORED);
    ck_assert_int_eq(verdict_on(ASKED, unknown, 1), VERDICT_OUTCOME_UNKNOWN);
}
END_TEST

START_TEST(a_lease_lapses_by_the_remaining_lifetime)
{
    ck_assert_int_eq(verdict_on(ASKED, running, STORE_LIFETIME_UNTOLD), VERDICT_NEEDS_LIFETIME);
    ck_assert_int_eq(verdict_on(ASKED, running, 1001), VERDICT_IN_PROGRESS);
    ck_assert_int_eq(verdict_on(ASKED, running, 1000), VERDICT_OUTCOME_UNKNOWN);

    struct record record;
    ck_assert(record_decode(&record, &(struct store_id){}, running));
    ck_assert_int_eq(record_effective_state(&record, STORE_LIFETIME_UNTOLD), RECORD_RUNNING);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("record", format_1_opens_whole, a_generated_request_id_takes_no_room,
                      a_damaged_or_newer_record_is_unreadable,
                      a_sealed_record_shows_nothing_and_takes_no_edit,
                      a_status_that_was_edited_with_care_does_not_open, a_record_needs_its_secret,
                      the_caller_comes_first_then_the_fingerprint_then_the_state,
                      a_lease_lapses_by_the_remaining_lifetime);
}
