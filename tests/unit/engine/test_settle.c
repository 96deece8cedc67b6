#include "engine/settle.h"
#include "unit.h"

enum {
    PROCESSING_TTL_MS = 100000,
    DEADLINE_MS = 30000
};

static struct slice every_header = SLICE_INIT("*");
static const struct policy policy = {.replay_headers = {&every_header, 1},
                                     .max_stored_response = 4};

static struct record record_in(enum record_state state)
{
    return (struct record){.token = {{1}},
                           .state = state,
                           .attempt = {{1}},
                           .digests = {.caller = {{2}}, .fingerprint = {{3}}},
                           .created_ms = 4000,
                           .method = SLICE("PATCH"),
                           .path = SLICE("/charges"),
                           .request_id = SLICE("req-1"),
                           .processing_ttl_ms = PROCESSING_TTL_MS,
                           .upstream_deadline_ms = DEADLINE_MS,
                           .status = 201};
}

static const struct {
    enum record_state state;
    int64_t lapsed_ms;
    const char *against_release, *against_resolve; /* null if it is safe */
} rules[] = {
    {RECORD_UNKNOWN, 0, nullptr, nullptr},
    {RECORD_DONE, 0, "run it again", "would be lost"},
    {RECORD_DONE_NOT_STORED, 0, "run it again", "would be lost"},
    {RECORD_RUNNING, -1, "still running", "still running"},
    {RECORD_RUNNING, 1, "for another 30 s", nullptr},
    {RECORD_RUNNING, DEADLINE_MS - 1, "for another 1 s", nullptr},
    {RECORD_RUNNING, DEADLINE_MS, nullptr, nullptr},
};

static void assert_verdict(bool accepted, const struct error *error, const char *objection)
{
    ck_assert_int_eq(accepted, !objection);
    if (objection)
        ck_assert_msg(strstr(error->text, objection), "the objection was: %s", error->text);
}

START_TEST(only_an_unknown_record_is_safe_to_settle)
{
    struct record record = record_in(rules[_i].state);
    int64_t remaining_ms = PROCESSING_TTL_MS - rules[_i].lapsed_ms;
    struct error error;
    assert_verdict(settle_is_safe(SETTLEMENT_RELEASE, &record, remaining_ms, &error), &error,
                   rules[_i].against_release);
    assert_verdict(settle_is_safe(SETTLEMENT_KEEP, &record, remaining_ms, &error), &error,
                   rules[_i].against_resolve);
}
END_TEST

static const struct {
    int status;
    const char *body, *objection;
} responses[] = {
    {200, "four", nullptr},
    {599, "", nullptr},
    {204, "", nullptr},
    {199, "", "from 200 to 599"},
    {600, "", "from 200 to 599"},
    {204, "x", "cannot have a body"},
    {304, "x", "cannot have a body"},
    {200, "five!", "max_stored_response"},
};

START_TEST(an_answer_must_be_one_that_could_be_replayed)
{
    struct response response = {.status = responses[_i].status};
    struct error error;
    assert_verdict(settle_check_response(&policy, &response, slice_of(responses[_i].body), &error),
                   &error, responses[_i].objection);
}
END_TEST

START_TEST(a_resolved_record_keeps_its_identity_but_not_its_owner)
{
    struct arena arena = {};
    struct response response = {.status = 402};
    headers_add(&response.headers, &arena, SLICE("Link"), SLICE("b"));
    headers_add(&response.headers, &arena, SLICE("Content-Length"), SLICE("99"));
    headers_add(&response.headers, &arena, SLICE("Keep-Alive"), SLICE("timeout=5"));
    headers_add(&response.headers, &arena, SLICE("Set-Cookie"), SLICE("session=1"));
    headers_add(&response.headers, &arena, SLICE("Link"), SLICE("a"));

    struct record before = record_in(RECORD_RUNNING), after;
    struct buffer value = {};
    struct secret secret = secret_from_text(SLICE("the operator's"));
    struct stored_response stored;
    struct settled_response settled = {&response, SLICE("paid"), .secret = &secret};
    settle_encode(&policy, &before, &settled, 5000, &value);
    ck_assert(record_decode(&after, &before.id, buffer_slice(&value)));
    ck_assert(!seal_open(&after, nullptr, &(struct secrets){}, &stored, &arena));
    ck_assert(seal_open(&after, nullptr, &(struct secrets){&secret, 1}, &stored, &arena));

    ck_assert_mem_ne(&after.token, &before.token, TOKEN_SIZE);
    ck_assert_mem_eq(&after.attempt, &before.attempt, TOKEN_SIZE);
    ck_assert_mem_eq(&after.digests.caller, &before.digests.caller, DIGEST_SIZE);
    ck_assert_mem_eq(&after.digests.fingerprint, &before.digests.fingerprint, DIGEST_SIZE);
    ck_assert_int_eq(after.created_ms, before.created_ms);
    assert_slice(after.method, "PATCH");
    assert_slice(after.path, "/charges");
    assert_slice(after.request_id, "req-1");
    ck_assert_int_eq(after.state, RECORD_DONE);
    ck_assert_int_eq(after.status, 402);
    ck_assert_uint_eq(stored.headers.count, 2);
    assert_slice(stored.headers.lines[0].value, "b");
    assert_slice(stored.headers.lines[1].value, "a");
    assert_slice(stored.body, "paid");
    buffer_free(&value);
    arena_free(&arena);
}
END_TEST

#define OWN_ATTEMPT "ab000000000000000000000000000000"
#define OTHER_ATTEMPT "ab000000000000000000000000000001"

static const struct {
    const char *echoes[2], *word;
    enum settlement settlement;
    const char *objection;
} verdicts[] = {
    {{OWN_ATTEMPT}, "keep", SETTLEMENT_KEEP, nullptr},
    {{OWN_ATTEMPT}, "release", SETTLEMENT_RELEASE, nullptr},
    {{"AB000000000000000000000000000000"}, "Release", SETTLEMENT_RELEASE, nullptr},
    {{OWN_ATTEMPT, OWN_ATTEMPT}, "release", SETTLEMENT_RELEASE, nullptr},
    {{OWN_ATTEMPT}, "release, keep", SETTLEMENT_KEEP, nullptr},
    {{OWN_ATTEMPT}, nullptr, SETTLEMENT_UNKNOWN, "200, without Idempotency-Record"},
    {{OWN_ATTEMPT}, "released", SETTLEMENT_UNKNOWN, "without Idempotency-Record"},
    {{nullptr}, "release", SETTLEMENT_UNKNOWN, "without echoing"},
    {{"ab"}, "release", SETTLEMENT_UNKNOWN, "without echoing"},
    {{OTHER_ATTEMPT}, "keep", SETTLEMENT_UNKNOWN, "without echoing"},
    {{OWN_ATTEMPT, OTHER_ATTEMPT}, "release", SETTLEMENT_UNKNOWN, "without echoing"},
    {{OTHER_ATTEMPT, OWN_ATTEMPT}, "release", SETTLEMENT_UNKNOWN, "without echoing"},
};

START_TEST(a_verdict_is_a_word_with_an_echo_of_the_attempt)
{
    struct arena arena = {};
    struct response response = {.status = 200};
    for (size_t i = 0; i < COUNT_OF(verdicts[_i].echoes) && verdicts[_i].echoes[i]; i++)
        headers_add(&response.headers, &arena, SLICE("idempotency-attempt"),
                    slice_of(verdicts[_i].echoes[i]));
    if (verdicts[_i].word)
        headers_add(&response.headers, &arena, SLICE("Idempotency-Record"),
                    slice_of(verdicts[_i].word));

    struct error error;
    enum settlement settlement = settle_read_verdict(&response, &(struct token){{0xab}}, &error);
    ck_assert_int_eq(settlement, verdicts[_i].settlement);
    assert_verdict(settlement != SETTLEMENT_UNKNOWN, &error, verdicts[_i].objection);
    arena_free(&arena);
}
END_TEST

static const struct {
    enum record_state state;
    int lapsed_ms;
    bool in_doubt, takes_verdict;
} doubts[] = {
    {RECORD_UNKNOWN, 0, false, true},
    {RECORD_RUNNING, 1, false, true},
    {RECORD_RUNNING, -1, false, false},
    {RECORD_DONE, 0, true, true},
    {RECORD_DONE, 0, false, false},
    {RECORD_DONE_NOT_STORED, 0, true, true},
    {RECORD_DONE_NOT_STORED, 0, false, false},
};

START_TEST(only_the_attempts_own_doubtful_record_takes_a_verdict)
{
    struct record record = record_in(doubts[_i].state);
    int64_t remaining_ms = PROCESSING_TTL_MS - doubts[_i].lapsed_ms;
    struct token own = record.attempt, other = own;
    other.bytes[TOKEN_SIZE - 1] ^= 1;
    record.in_doubt = doubts[_i].in_doubt;
    ck_assert(!settle_takes_verdict(&record, remaining_ms, &own));
    record.may_ask = true;
    ck_assert_int_eq(settle_takes_verdict(&record, remaining_ms, &own), doubts[_i].takes_verdict);
    ck_assert(!settle_takes_verdict(&record, remaining_ms, &other));
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("settle");
    TCase *tests = unit_case(suite, "settle");
    tcase_add_loop_test(tests, only_an_unknown_record_is_safe_to_settle, 0, COUNT_OF(rules));
    tcase_add_loop_test(tests, an_answer_must_be_one_that_could_be_replayed, 0,
                        COUNT_OF(responses));
    tcase_add_test(tests, a_resolved_record_keeps_its_identity_but_not_its_owner);
    tcase_add_loop_test(tests, a_verdict_is_a_word_with_an_echo_of_the_attempt, 0,
                        COUNT_OF(verdicts));
    tcase_add_loop_test(tests, only_the_attempts_own_doubtful_record_takes_a_verdict, 0,
                        COUNT_OF(doubts));
    return suite;
}
