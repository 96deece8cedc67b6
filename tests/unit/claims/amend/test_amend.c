/* The store is a stand-in that holds each operation, so that a test can act between two of them. */
#include "claims/amend.h"
#include "unit.h"

enum {
    TTL_MS = 5000,
    PROCESSING_TTL_MS = 100000,
    LONG_LAPSED = 1, /* as remaining lifetimes */
    LEASE_HOLDS = PROCESSING_TTL_MS + 1
};

static struct slice every_header = SLICE_INIT("*");
static const struct policy policy = {
    .replay_headers = {&every_header, 1}, .max_stored_response = 4, .ttl_ms = TTL_MS};
static const struct secrets no_secrets;
static const enum settlement settlements[] = {SETTLEMENT_RELEASE, SETTLEMENT_KEEP};

static struct amendment amendment;
static struct record record;
static struct buffer stored;
static struct store_op *pending;
static bool declines;
static int endings;
static enum amend_result result;
static struct error reason;

bool store_session_is_ending(const struct store_session *)
{
    return false;
}

struct history *store_history(const struct store_session *)
{
    return nullptr;
}

int64_t store_timeout_ms(const struct store_session *)
{
    return TTL_MS;
}

void store_submit(struct store_session *, struct store_op *op)
{
    ck_assert_ptr_null(pending);
    ck_assert_mem_eq(&op->id, &record.id, sizeof op->id);
    pending = op;
}

static void complete(struct store_reply reply)
{
    struct store_op *op = pending;
    ck_assert_ptr_nonnull(op);
    pending = nullptr;
    op->on_done(op, &reply);
}

/* The value is lent for the callback only. */
static void complete_read(int64_t remaining_ms)
{
    ck_assert(pending->verb == STORE_GET && pending->must_be_fresh);
    struct buffer lent = {};
    buffer_add(&lent, buffer_slice(&stored));
    complete((struct store_reply){
        .result = STORE_FOUND,
        .current = {.value = buffer_slice(&lent), .remaining_ms = remaining_ms}});
    for (size_t i = 0; i < lent.size; i++)
        lent.data[i] = 0;
    buffer_free(&lent);
}

static void complete_write(void)
{
    ck_assert(!pending->or_absent);
    bool matches = slice_starts_with(buffer_slice(&stored), pending->expected);
    if (matches) {
        stored.size = 0;
        buffer_add(&stored, pending->value);
    }
    complete((struct store_reply){.result = matches ? STORE_APPLIED : STORE_FOUND});
}

static void store_record(void)
{
    stored.size = 0;
    record_encode(&record, &stored);
}

static bool prepare(struct amendment *prepared, const struct record *found)
{
    assert_slice(found->path, "/charges");
    prepared->policy = &policy;
    return !declines;
}

static void on_done(struct amendment *ended, enum amend_result how, const char *why)
{
    ck_assert_ptr_eq(ended, &amendment);
    endings++;
    result = how;
    error_set(&reason, "%s", why);
}

static void start(enum settlement settlement)
{
    record = (struct record){.id = {{7}},
                             .token = {{1}},
                             .state = RECORD_RUNNING,
                             .method = SLICE("POST"),
                             .path = SLICE("/charges"),
                             .processing_ttl_ms = PROCESSING_TTL_MS};
    store_record();
    amendment = (struct amendment){.id = record.id,
                                   .settlement = settlement,
                                   .secrets = &no_secrets,
                                   .response = {.status = 201},
                                   .body = SLICE("paid"),
                                   .prepare = prepare,
                                   .on_done = on_done};
    declines = false;
    endings = 0;
    amend_start(&amendment, nullptr);
    ck_assert_int_eq(endings, 0);
}

static void assert_ended(enum amend_result expected, const char *why)
{
    ck_assert_ptr_null(pending);
    ck_assert_int_eq(endings, 1);
    ck_assert_int_eq(result, expected);
    ck_assert_msg(strstr(reason.text, why), "the reason was: %s", reason.text);
}

START_TEST(a_release_deletes_the_record)
{
    start(SETTLEMENT_RELEASE);
    complete_read(LONG_LAPSED);
    ck_assert_int_eq(pending->verb, STORE_DELETE);
    complete_write();
    assert_ended(AMEND_APPLIED, "");
}
END_TEST

START_TEST(a_kept_response_opens_and_lives_for_the_ttl)
{
    start(SETTLEMENT_KEEP);
    complete_read(LONG_LAPSED);
    ck_assert_int_eq(pending->verb, STORE_SWAP);
    ck_assert_int_eq(pending->ttl_ms, TTL_MS);
    complete_write();
    assert_ended(AMEND_APPLIED, "");

    struct record done;
    struct stored_response response;
    struct arena arena = {};
    ck_assert(record_decode(&done, &record.id, buffer_slice(&stored)));
    ck_assert_int_eq(done.status, 201);
    ck_assert(seal_open(&done, nullptr, &no_secrets, &response, &arena));
    assert_slice(response.body, "paid");
    arena_free(&arena);
}
END_TEST

START_TEST(an_owner_that_renews_in_between_keeps_its_record)
{
    for (size_t i = 0; i < COUNT_OF(settlements); i++) {
        start(settlements[i]);
        complete_read(LONG_LAPSED);
        record.revision++;
        store_record();
        complete_write();
        assert_ended(AMEND_CHANGED, "");
    }
}
END_TEST

START_TEST(a_live_lease_takes_force)
{
    for (size_t i = 0; i < COUNT_OF(settlements); i++) {
        start(settlements[i]);
        complete_read(LEASE_HOLDS);
        assert_ended(AMEND_UNSAFE, "still running");

        start(settlements[i]);
        amendment.force = true;
        complete_read(LEASE_HOLDS);
        complete_write();
        assert_ended(AMEND_APPLIED, "");
    }
}
END_TEST

START_TEST(force_does_not_touch_what_cannot_be_read)
{
    start(SETTLEMENT_RELEASE);
    amendment.force = true;
    stored.data[0] = 'x';
    complete_read(LONG_LAPSED);
    assert_ended(AMEND_UNREADABLE, "");

    start(SETTLEMENT_RELEASE);
    amendment.force = true;
    record.digests.secret_id = 9;
    store_record();
    complete_read(LONG_LAPSED);
    assert_ended(AMEND_UNREADABLE, "");
}
END_TEST

START_TEST(nothing_is_written_after_a_refusal)
{
    start(SETTLEMENT_RELEASE);
    declines = true;
    complete_read(LONG_LAPSED);
    assert_ended(AMEND_DECLINED, "");

    start(SETTLEMENT_KEEP);
    amendment.body = SLICE("too long");
    complete_read(LONG_LAPSED);
    assert_ended(AMEND_BAD_RESPONSE, "max_stored_response");
}
END_TEST

START_TEST(each_reply_of_the_store_has_its_result)
{
    static const struct {
        bool to_write;
        enum store_result reply;
        enum amend_result result;
        const char *why;
    } cases[] = {
        {false, STORE_ABSENT, AMEND_ABSENT, ""},
        {false, STORE_FAILED, AMEND_STORE_FAILED, "down"},
        {true, STORE_ABSENT, AMEND_CHANGED, ""},
        {true, STORE_FAILED, AMEND_STORE_FAILED, "down"},
        {true, STORE_UNKNOWN, AMEND_UNCONFIRMED, "down"},
    };
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        start(SETTLEMENT_KEEP);
        if (cases[i].to_write)
            complete_read(LONG_LAPSED);
        complete((struct store_reply){.result = cases[i].reply, .failure = cases[i].why});
        assert_ended(cases[i].result, cases[i].why);
    }
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("amend", a_release_deletes_the_record,
                      a_kept_response_opens_and_lives_for_the_ttl,
                      an_owner_that_renews_in_between_keeps_its_record, a_live_lease_takes_force,
                      force_does_not_touch_what_cannot_be_read, nothing_is_written_after_a_refusal,
                      each_reply_of_the_store_has_its_result);
}
