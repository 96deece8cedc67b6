/* What claims/ adds to the claim's rules: when operations are made, and what is counted. */
#include "base/metrics.h"
#include "base/random.h"
#include "identity/sample.h"
#include "proxy/worker.h"

enum {
    LEASE_MS = 3000,
    TTL_MS = 60 * 1000,
    WAIT_MS = 900,
    PIECES = 40,
    LARGE_SIZE = (PIECES - 1) * PIECE_SIZE
};

/* A request's side of a claim. */
struct owner {
    struct claim *claim;
    enum claim_event event; /* the last */
    enum verdict verdict;
};

static struct claims *claims;
static struct built_sample request;
static bool is_drained;

static void on_event(void *argument, const struct claim_step *step)
{
    struct owner *owner = argument;
    ck_assert(owner->event == CLAIM_NO_EVENT || owner->event == CLAIM_WON);
    owner->event = step->event;
    if (step->event == CLAIM_LOST)
        owner->verdict = step->verdict;
}

static void claim(struct owner *owner, int64_t wait_ms)
{
    struct policy policy = {
        .lease_ms = LEASE_MS, .ttl_ms = TTL_MS, .processing_ttl_ms = TTL_MS, .wait_ms = wait_ms};
    struct claim_request wanted = {
        .identity = &request.identity, .policy = &policy, .method = SLICE("POST")};
    random_fill(wanted.attempt.bytes, TOKEN_SIZE);
    *owner = (struct owner){.claim = claim_start(claims, &wanted, on_event, owner)};
}

static void win(struct owner *owner)
{
    claim(owner, 0);
    fake_store_serve();
    ck_assert_int_eq(owner->event, CLAIM_WON);
}

static void settle(struct owner *owner, enum settlement settlement)
{
    struct stored_response response = {.body = SLICE("paid")};
    claim_settle(
        owner->claim,
        &(struct attempt_result){.settlement = settlement, .status = 201, .response = &response},
        nullptr);
}

static void keep(struct owner *owner, size_t size)
{
    struct buffer bytes = {};
    memset(buffer_reserve(&bytes, size), 'x', size);
    bytes.size = size;
    struct shared_body *body = shared_body_new(&bytes, &(struct budget_hold){});
    struct stored_response response = {.body = buffer_slice(&body->bytes)};
    claim_settle(owner->claim,
                 &(struct attempt_result){
                     .settlement = SETTLEMENT_KEEP, .status = 201, .response = &response},
                 body);
    shared_body_release(body);
}

static void assert_retry_gets(enum verdict verdict)
{
    struct owner retry;
    claim(&retry, 0);
    fake_store_serve();
    ck_assert_int_eq(retry.event, CLAIM_LOST);
    ck_assert_int_eq(retry.verdict, verdict);
}

static void on_drained(struct task *)
{
    is_drained = true;
}

static void drain(void)
{
    static struct task drained = {.run = on_drained};
    claims_drain(claims, &drained);
    fake_loop_turn();
}

static void start(void)
{
    sample_identify(&request, WITH(.body = "pay"));
    claims = claims_new(nullptr, nullptr);
    is_drained = false;
}

static void finish(size_t unsettled)
{
    ck_assert_uint_eq(claims_free(claims), unsettled);
    sample_free(&request);
    workers_finish();
}

START_TEST(renewals_keep_a_long_request_running)
{
    struct owner owner;
    start();
    win(&owner);
    fake_store_serve_for((int64_t)2 * TTL_MS);
    ck_assert_uint_eq(fake_store_submitted(STORE_SWAP), 2 * TTL_MS / (LEASE_MS / 3 + 1));
    assert_retry_gets(VERDICT_IN_PROGRESS);

    fake_loop_advance(LEASE_MS + 1);
    fake_store_complete(0, FATE_FAILED);
    assert_retry_gets(VERDICT_OUTCOME_UNKNOWN);
    fake_store_serve_for(100);
    assert_retry_gets(VERDICT_IN_PROGRESS);
    finish(1);
}
END_TEST

START_TEST(result_waits_for_a_renewal_and_is_not_undone_by_it)
{
    struct owner owner;
    start();
    win(&owner);
    fake_loop_advance(LEASE_MS / 2);
    settle(&owner, SETTLEMENT_KEEP);
    ck_assert_uint_eq(fake_store_waiting(), 1);
    fake_store_complete(0, FATE_DELAYED);
    fake_store_serve();
    ck_assert_int_eq(owner.event, CLAIM_SETTLED);
    ck_assert(!fake_store_land_delayed());
    assert_retry_gets(VERDICT_REPLAY);
    finish(0);
}
END_TEST

START_TEST(failed_write_is_counted_and_retried_through_a_drain)
{
    struct owner owner;
    start();
    win(&owner);
    settle(&owner, SETTLEMENT_KEEP);
    drain();
    for (int i = 0; i < 10; i++) {
        fake_store_complete(0, FATE_FAILED);
        ck_assert_int_eq(owner.event, CLAIM_SETTLEMENT_DELAYED);
        ck_assert_int_eq(metric_read(METRIC_PENDING_WRITES), 1);
        ck_assert(budget_used() && !is_drained && !fake_store_waiting());
        fake_loop_advance(1000);
    }
    fake_store_serve();
    ck_assert(is_drained && !budget_used() && !metric_read(METRIC_PENDING_WRITES));
    assert_retry_gets(VERDICT_REPLAY);
    finish(0);
}
END_TEST

START_TEST(write_is_given_up_when_its_record_would_have_expired)
{
    struct owner owner;
    start();
    win(&owner);
    int64_t unknown_keys = metric_read(METRIC_UNKNOWN_KEYS);
    settle(&owner, SETTLEMENT_UNKNOWN);
    ck_assert_int_eq(metric_read(METRIC_UNKNOWN_KEYS), unknown_keys + 1);
    fake_store_complete(0, FATE_FAILED);
    fake_loop_advance(TTL_MS);
    fake_store_complete(0, FATE_FAILED);
    assert_contains(fake_log_text(), "could not be settled");
    finish(0);
}
END_TEST

START_TEST(waiting_duplicates_share_one_watch)
{
    struct owner owner, duplicates[20];
    start();
    win(&owner);
    for (size_t i = 0; i < COUNT_OF(duplicates); i++)
        claim(&duplicates[i], WAIT_MS);
    fake_store_serve();
    size_t reads = fake_store_submitted(STORE_GET);
    fake_store_serve_for(WAIT_MS / 2);
    ck_assert_uint_lt(fake_store_submitted(STORE_GET) - reads, 10);

    settle(&owner, SETTLEMENT_KEEP);
    fake_store_serve_for(200);
    for (size_t i = 0; i < COUNT_OF(duplicates); i++)
        ck_assert(duplicates[i].event == CLAIM_LOST && duplicates[i].verdict == VERDICT_REPLAY);
    finish(0);
}
END_TEST

START_TEST(one_duplicate_takes_over_a_released_key)
{
    struct owner owner, first, second;
    start();
    win(&owner);
    claim(&first, WAIT_MS);
    claim(&second, WAIT_MS);
    fake_store_serve();
    settle(&owner, SETTLEMENT_RELEASE);
    fake_store_serve_for(WAIT_MS - 1);
    ck_assert(first.event == CLAIM_WON && second.event == CLAIM_NO_EVENT);
    fake_store_serve_for(1);
    ck_assert(second.event == CLAIM_LOST && second.verdict == VERDICT_IN_PROGRESS);
    finish(1);
}
END_TEST

START_TEST(claim_that_lands_late_is_swept_until_a_drain)
{
    struct owner owner;
    start();
    claim(&owner, 0);
    fake_store_complete(0, FATE_DELAYED);
    ck_assert_int_eq(owner.event, CLAIM_STORE_FAILED);
    fake_store_serve_for(TTL_MS);
    ck_assert(budget_used() && !metric_read(METRIC_PENDING_WRITES));
    ck_assert(fake_store_land_delayed());
    fake_store_serve_for(10000);
    ck_assert_uint_eq(fake_store_record_count(), 0);

    claim(&owner, 0);
    fake_store_complete(0, FATE_DELAYED);
    fake_store_serve_for(1000);
    ck_assert(fake_store_land_delayed());
    drain();
    fake_store_serve();
    ck_assert(is_drained && !fake_store_record_count());
    finish(0);
}
END_TEST

START_TEST(stopping_names_unsettled_keys_and_tells_no_owner)
{
    struct owner owner, waiting, claiming;
    start();
    win(&owner);
    claim(&waiting, WAIT_MS);
    fake_store_serve();
    fake_loop_advance(100);
    claim(&claiming, 0);
    ck_assert_uint_eq(claims_free(claims), 2);
    assert_contains(fake_log_text(), "is left unsettled");
    ck_assert(waiting.event == CLAIM_NO_EVENT && claiming.event == CLAIM_NO_EVENT);
    sample_free(&request);
    workers_finish();
}
END_TEST

START_TEST(a_response_is_dropped_if_the_store_takes_only_other_writes)
{
    static const size_t sizes[] = {9000, LARGE_SIZE};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct owner owner;
        start();
        win(&owner);
        fake_store_refuse_over(1000);
        keep(&owner, sizes[i]);
        fake_store_serve_for(2000);
        ck_assert_int_eq(owner.event, CLAIM_SETTLEMENT_DELAYED);
        assert_retry_gets(VERDICT_IN_PROGRESS);
        fake_store_serve_for(2000);
        assert_retry_gets(VERDICT_NOT_STORED);
        finish(0);
    }
}
END_TEST

START_TEST(a_small_response_waits_for_room_in_a_store_that_takes_only_renewals)
{
    struct owner owner;
    start();
    win(&owner);
    fake_store_refuse_over(1000);
    keep(&owner, 2000);
    fake_store_serve_for(PIECES_LONGEST_TRANSFER_MS + 10000);
    assert_retry_gets(VERDICT_IN_PROGRESS);
    fake_store_refuse_over(SIZE_MAX);
    fake_store_serve_for(2000);
    assert_retry_gets(VERDICT_REPLAY);
    finish(0);
}
END_TEST

START_TEST(a_response_outlasts_a_store_that_takes_nothing)
{
    static const size_t sizes[] = {9000, LARGE_SIZE};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        struct owner owner;
        start();
        win(&owner);
        fake_store_refuse_over(0);
        keep(&owner, sizes[i]);
        fake_store_serve_for(PIECES_LONGEST_TRANSFER_MS + 10000);
        ck_assert_uint_ge(budget_used(), sizes[i]);
        fake_store_refuse_over(SIZE_MAX);
        fake_store_serve_for(2000);
        assert_retry_gets(VERDICT_REPLAY);
        finish(0);
    }
}
END_TEST

START_TEST(a_narrow_link_keeps_the_lease_but_neither_the_request_nor_the_response)
{
    struct owner owner;
    start();
    win(&owner);
    keep(&owner, LARGE_SIZE);
    for (int64_t waited_ms = 0; waited_ms < PIECES_LONGEST_TRANSFER_MS; waited_ms += 1500) {
        ck_assert_int_eq(owner.event,
                         waited_ms < FAKE_STORE_TIMEOUT_MS ? CLAIM_WON : CLAIM_SETTLEMENT_DELAYED);
        fake_loop_advance(1500);
        ck_assert_uint_eq(fake_store_waiting(), 2); /* one piece, and a renewal */
        fake_store_complete(1, FATE_SERVED);
        fake_store_complete(0, FATE_SERVED);
    }
    fake_store_serve();
    assert_retry_gets(VERDICT_NOT_STORED);
    ck_assert_uint_eq(fake_store_record_count(), 1);
    finish(0);
}
END_TEST

/* Whatever fails, a record with a response has all its pieces, and a stop leaves nothing behind. */
START_TEST(pieces_come_before_their_record_in_every_order)
{
    size_t kept = 0;
    for (uint64_t seed = 0; seed < 40; seed++) {
        uint64_t random = seed;
        struct owner owner;
        start();
        win(&owner);
        keep(&owner, LARGE_SIZE);
        bool stops = seed % 4 == 0;
        for (int step = 0; step < (stops ? PIECES / 2 : 4 * PIECES); step++) {
            uint32_t waiting = (uint32_t)fake_store_waiting(), dice = unit_random(&random, 40);
            ck_assert_uint_le(waiting, LANE_WIDEST_WINDOW + 1);
            if (waiting)
                fake_store_complete(unit_random(&random, waiting),
                                    dice < FATE_COUNT ? dice : FATE_SERVED);
            fake_loop_advance(unit_random(&random, 100));
        }
        if (!stops) {
            fake_store_serve_for(2000);
            struct owner retry;
            claim(&retry, 0);
            fake_store_serve();
            ck_assert(retry.verdict == VERDICT_REPLAY || retry.verdict == VERDICT_NOT_STORED);
            if (retry.verdict == VERDICT_REPLAY)
                ck_assert_uint_eq(fake_store_record_count(), 1 + PIECES);
            kept += retry.verdict == VERDICT_REPLAY;
        }
        finish(stops);
    }
    ck_assert_uint_gt(kept, 10);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE(
        "claims", a_response_is_dropped_if_the_store_takes_only_other_writes,
        a_small_response_waits_for_room_in_a_store_that_takes_only_renewals,
        a_response_outlasts_a_store_that_takes_nothing,
        a_narrow_link_keeps_the_lease_but_neither_the_request_nor_the_response,
        pieces_come_before_their_record_in_every_order, renewals_keep_a_long_request_running,
        result_waits_for_a_renewal_and_is_not_undone_by_it,
        failed_write_is_counted_and_retried_through_a_drain,
        write_is_given_up_when_its_record_would_have_expired, waiting_duplicates_share_one_watch,
        one_duplicate_takes_over_a_released_key, claim_that_lands_late_is_swept_until_a_drain,
        stopping_names_unsettled_keys_and_tells_no_owner);
}
