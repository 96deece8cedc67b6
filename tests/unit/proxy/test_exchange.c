/* One exchange at a time, through each of its steps. */
#include "proxy/worker.h"

#include <stdio.h>
#include <zlib.h>

#define KEY "Idempotency-Key: k\n"
#define EVENTS "Content-Type: text/event-stream"
#define GUARD "[idempotency]\n"
#define ASSERT_HEADER(headers, name, value) ck_assert_str_eq(fake_header(&(headers), name), value)

enum {
    LATE_TIMEOUT_MS = 10 * 60 * 1000,
    HELPER_BODY_SIZE = 300 * 1024 /* too large to hash on the worker's thread */
};

static struct exchanges worker;

static void start(const char *settings)
{
    char text[256];
    snprintf(text, sizeof text, UPSTREAM "%s\n", settings);
    worker_start(&worker, load(text));
}

/* Every test ends with this. */
static void finish(size_t upstream_requests)
{
    ck_assert_uint_eq(fake_upstream_count(), upstream_requests);
    ck_assert(list_empty(&worker.all));
    ck_assert_uint_eq(worker_stop(&worker), 0);
    workers_finish();
}

static struct slice filler(size_t size)
{
    static char bytes[2 * HELPER_BODY_SIZE];
    return (struct slice){memset(bytes, 'x', size), size};
}

static struct fake_stream *upload(const char *lines, struct slice body)
{
    struct fake_stream *client = worker_request(&worker, "POST", lines, (int64_t)body.size);
    fake_data(client, body);
    fake_end(client);
    return client;
}

/* Up to the store's verdict. */
static struct fake_stream *post(const char *lines)
{
    struct fake_stream *client = upload(lines, SLICE("pay"));
    fake_store_serve();
    return client;
}

static struct fake_stream *upstream(void)
{
    return fake_upstream(fake_upstream_count() - 1);
}

static void respond(int status, const char *lines, struct slice body)
{
    fake_head(upstream(), status, (int64_t)body.size, lines);
    fake_data(upstream(), body);
    fake_end(upstream());
}

static void respond_and_record(void)
{
    respond(201, "", SLICE("paid"));
    fake_store_serve();
}

static void leave(struct fake_stream *client)
{
    fake_fail(client, STREAM_CLOSED, "the client reset");
}

static void assert_response(struct fake_stream *client, int status, const char *outcome)
{
    ck_assert(client->is_ended);
    ck_assert_int_eq(client->response.status, status);
    ASSERT_HEADER(client->response.headers, "Idempotency-Status", outcome);
}

static void assert_paid(struct fake_stream *client, const char *outcome)
{
    assert_response(client, 201, outcome);
    assert_slice(buffer_slice(&client->body), "paid");
}

static void assert_problem(struct fake_stream *client, int status, const char *outcome,
                           const char *code)
{
    assert_response(client, status, outcome);
    *buffer_reserve(&client->body, 1) = '\0';
    assert_contains(client->body.data, code);
}

START_TEST(first_run_is_recorded_before_the_client_sees_it)
{
    start("");
    struct fake_stream *client = upload(KEY, SLICE("pay"));
    ck_assert_uint_eq(fake_upstream_count(), 0);
    fake_store_serve();
    assert_slice(buffer_slice(&upstream()->body), "pay");
    ck_assert(upstream()->request.is_guarded && !upstream()->request.may_resend);

    fake_head(upstream(), 103, LENGTH_UNKNOWN, "");
    respond(201, "Idempotency-Status: forged", SLICE("paid"));
    ck_assert_uint_eq(client->interims, 1);
    ck_assert_int_eq(client->response.status, 0);
    fake_store_serve();
    assert_paid(client, "created");
    finish(1);
}
END_TEST

START_TEST(retry_is_replayed_with_its_age)
{
    start("");
    post(KEY);
    respond(201, "Location: /charges/1", SLICE("paid"));
    fake_store_serve_for(3000);
    struct fake_stream *retry = post(KEY);
    assert_paid(retry, "replayed");
    ASSERT_HEADER(retry->response.headers, "Location", "/charges/1");
    ASSERT_HEADER(retry->response.headers, "Age", "3");
    finish(1);
}
END_TEST

START_TEST(retries_that_do_not_fit_the_record_are_refused)
{
    start("");
    post(KEY);
    assert_problem(post(KEY), 409, "conflict", "in_progress");
    respond_and_record();
    assert_problem(post(KEY "Authorization: Bearer other"), 422, "mismatch", "caller_mismatch");
    struct fake_stream *other = upload(KEY, SLICE("pay more"));
    fake_store_serve();
    assert_problem(other, 422, "mismatch", "request_mismatch");
    fake_store_damage();
    assert_problem(post(KEY), 503, "store_error", "cannot be read");
    finish(1);
}
END_TEST

START_TEST(record_under_a_missing_secret_is_refused)
{
    write_file("secret", SLICE("0123456789abcdef0123456789abcdef\n"));
    start("[store]\nsecret_file = secret");
    post(KEY);
    respond_and_record();
    worker_stop(&worker);
    start("");
    assert_problem(post(KEY), 503, "store_error", "secret_file");
    finish(1);
}
END_TEST

START_TEST(bad_requests_are_refused_without_the_store)
{
    start(GUARD "required = on\nmax_key_length = 4\nmax_request_body = 1KiB");
    assert_problem(worker_request(&worker, "POST", "", 3), 400, "rejected", "key_missing");
    assert_problem(worker_request(&worker, "POST", "Idempotency-Key: 12345", 3), 400, "rejected",
                   "key_invalid");
    assert_problem(worker_request(&worker, "POST", KEY, 1025), 413, "rejected", "too_large");

    struct fake_stream *chunked = worker_request(&worker, "POST", KEY, LENGTH_UNKNOWN);
    fake_data(chunked, filler(1024));
    fake_data(chunked, filler(1));
    assert_problem(chunked, 413, "rejected", "too_large");

    struct budget_hold other = {};
    budget_set_limit(1);
    budget_set(&other, 1);
    assert_problem(worker_request(&worker, "POST", KEY, 3), 503, "rejected", "max_buffered");
    budget_set(&other, 0);
    ck_assert_uint_eq(fake_store_submitted(STORE_INSERT), 0);
    finish(0);
}
END_TEST

START_TEST(dawdling_upload_gives_way_to_others)
{
    start("");
    struct fake_stream *slow = worker_request(&worker, "POST", KEY, LENGTH_UNKNOWN);
    fake_data(slow, filler(HELPER_BODY_SIZE));
    fake_loop_advance(60000);
    ck_assert(slow->is_held);
    budget_set_limit(budget_used());
    assert_problem(worker_request(&worker, "POST", KEY, 3), 503, "rejected", "max_buffered");
    fake_loop_advance(5000);
    assert_problem(slow, 503, "rejected", "max_buffered");
    finish(0);
}
END_TEST

START_TEST(failed_claim_is_refused)
{
    start("");
    struct fake_stream *client = upload(KEY, SLICE("pay"));
    fake_store_complete(0, FATE_FAILED);
    assert_problem(client, 503, "store_error", "store_unavailable");
    finish(0);
}
END_TEST

static const struct {
    enum stream_error error;
    int status;
    const char *outcome, *code;
    size_t records;
} failures[] = {
    {STREAM_UNREACHABLE, 502, "released", "upstream_unreachable", 0},
    {STREAM_NO_CONNECTION, 503, "rejected", "max_connections", 0},
    {STREAM_CLOSED, 502, "unknown", "outcome_unknown", 1},
    {STREAM_MALFORMED, 502, "unknown", "outcome_unknown", 1},
    {STREAM_STALLED, 502, "unknown", "outcome_unknown", 1},
};

START_TEST(only_an_unsent_request_frees_its_key)
{
    start("");
    struct fake_stream *client = post(KEY);
    fake_fail(upstream(), failures[_i].error, "it broke");
    ck_assert_int_eq(client->response.status, 0);
    fake_store_serve();
    assert_problem(client, failures[_i].status, failures[_i].outcome, failures[_i].code);
    ck_assert_uint_eq(fake_store_record_count(), failures[_i].records);
    if (failures[_i].records)
        assert_problem(post(KEY), 502, "unknown", "may or may not have run");
    finish(1);
}
END_TEST

START_TEST(response_is_delivered_when_its_record_fails)
{
    start("");
    struct fake_stream *client = post(KEY);
    respond(201, "", SLICE("paid"));
    fake_store_complete(0, FATE_FAILED);
    assert_paid(client, "complete_error");
    fake_store_serve_for(1000);
    assert_paid(post(KEY), "replayed");
    finish(1);
}
END_TEST

START_TEST(late_response_is_kept_for_the_retry)
{
    start("");
    struct fake_stream *client = post(KEY);
    fake_silence(upstream());
    assert_problem(client, 504, "unknown", "upstream_timeout");
    fake_store_serve_for(LATE_TIMEOUT_MS - 1);
    assert_problem(post(KEY), 409, "conflict", "in_progress");
    respond_and_record();
    assert_contains(fake_log_text(), "got a late answer, with status 201");
    assert_paid(post(KEY), "replayed");
    finish(1);
}
END_TEST

START_TEST(first_late_deadline_stands)
{
    start("");
    post(KEY);
    fake_silence(upstream());
    fake_store_serve_for(LATE_TIMEOUT_MS - 1);
    fake_head(upstream(), 200, LENGTH_UNKNOWN, EVENTS);
    fake_silence(upstream());
    fake_store_serve_for(1);
    ck_assert(upstream()->is_aborted);
    assert_problem(post(KEY), 502, "unknown", "outcome_unknown");
    finish(1);
}
END_TEST

START_TEST(streamed_response_keeps_its_last_byte_for_the_record)
{
    start("");
    struct fake_stream *client = post(KEY);
    respond(201, EVENTS, SLICE("paid"));
    assert_slice(buffer_slice(&client->body), "pai");
    fake_store_serve();
    assert_paid(client, "created");
    assert_paid(post(KEY), "replayed");
    finish(1);
}
END_TEST

START_TEST(response_that_stays_open_becomes_a_stream)
{
    start("");
    struct fake_stream *client = post(KEY);
    fake_head(upstream(), 201, LENGTH_UNKNOWN, "");
    fake_data(upstream(), SLICE("paid"));
    ck_assert_int_eq(client->response.status, 0);
    fake_loop_advance(500);
    assert_slice(buffer_slice(&client->body), "paid");
    fake_end(upstream());
    ck_assert(!client->is_ended);
    fake_store_serve();
    assert_paid(client, "created");
    finish(1);
}
END_TEST

START_TEST(broken_stream_never_looks_whole)
{
    start("");
    struct fake_stream *client = post(KEY);
    fake_head(upstream(), 200, LENGTH_UNKNOWN, EVENTS);
    fake_fail(upstream(), STREAM_CLOSED, "it broke");
    fake_store_serve();
    ck_assert(client->is_aborted);
    finish(1);
}
END_TEST

START_TEST(oversized_response_is_relayed_but_not_kept)
{
    start(GUARD "max_stored_response = 1KiB");
    struct fake_stream *client = post(KEY);
    respond(201, "", filler(1025));
    ck_assert_uint_eq(client->body.size, 1024);
    fake_store_serve();
    assert_response(client, 201, "created");
    assert_problem(post(KEY), 410, "not_stored", "response_not_stored");
    finish(1);
}
END_TEST

START_TEST(slow_client_holds_the_upstream_back_until_it_leaves)
{
    start("");
    struct fake_stream *client = post(KEY);
    fake_head(upstream(), 201, LENGTH_UNKNOWN, _i ? EVENTS : "");
    fake_loop_advance(500);
    client->is_congested = true;
    fake_data(upstream(), SLICE("pa"));
    ck_assert(upstream()->is_paused);
    fake_drain(client);
    client->is_congested = true;
    fake_data(upstream(), SLICE("i"));
    ck_assert(upstream()->is_paused);
    leave(client);
    fake_data(upstream(), SLICE("d"));
    fake_end(upstream());
    fake_store_serve();
    assert_paid(post(KEY), "replayed");
    finish(1);
}
END_TEST

START_TEST(bypass_outlives_its_client_until_the_head)
{
    start(GUARD "on_store_error = pass");
    struct fake_stream *client = upload(KEY, SLICE("pay"));
    fake_store_complete(0, FATE_FAILED);
    assert_slice(buffer_slice(&upstream()->body), "pay");
    respond(201, "", SLICE("paid"));
    assert_paid(client, "bypassed");

    client = upload(KEY, SLICE("pay"));
    fake_store_complete(0, FATE_FAILED);
    leave(client);
    ck_assert(upstream()->is_held);
    fake_head(upstream(), 201, 4, "");
    ck_assert(upstream()->is_aborted);
    finish(2);
}
END_TEST

START_TEST(key_that_was_seen_running_is_never_bypassed)
{
    start(GUARD "on_store_error = pass");
    post(KEY);
    struct fake_stream *retry = upload(KEY, SLICE("pay"));
    fake_store_complete(0, FATE_SERVED);
    fake_store_complete(0, FATE_FAILED);
    assert_problem(retry, 503, "store_error", "store_unavailable");
    respond_and_record();
    finish(1);
}
END_TEST

START_TEST(keyless_request_streams_both_ways)
{
    start("");
    struct fake_stream *client = worker_request(&worker, "POST", "", 3);
    upstream()->is_congested = true;
    fake_data(client, SLICE("pa"));
    ck_assert(client->is_paused);
    fake_drain(upstream());
    fake_data(client, SLICE("y"));
    fake_end(client);
    ck_assert(upstream()->is_ended && !upstream()->request.may_resend);
    assert_slice(buffer_slice(&upstream()->body), "pay");

    fake_head(upstream(), 201, 4, "");
    client->is_congested = true;
    fake_data(upstream(), SLICE("pa"));
    ck_assert(upstream()->is_paused);
    fake_drain(client);
    fake_data(upstream(), SLICE("id"));
    fake_end(upstream());
    assert_paid(client, "");
    ck_assert_uint_eq(fake_store_submitted(STORE_INSERT), 0);
    finish(1);
}
END_TEST

START_TEST(unguarded_request_ends_with_either_side)
{
    start("");
    struct fake_stream *client = worker_request(&worker, "GET", KEY, 0);
    ck_assert(upstream()->request.may_resend);
    fake_silence(upstream());
    assert_problem(client, 504, "", "not guarded");

    client = worker_request(&worker, "GET", "", 0);
    fake_fail(upstream(), STREAM_CLOSED, "it broke");
    assert_problem(client, 502, "", "not guarded");

    leave(worker_request(&worker, "GET", "", 0));
    ck_assert(upstream()->is_aborted);
    finish(3);
}
END_TEST

START_TEST(only_unguarded_requests_upgrade_and_never_to_http2)
{
    start("");
    struct fake_stream *client = worker_request(&worker, "GET", "Upgrade: h2c, websocket", 0);
    assert_slice(upstream()->request.upgrade, "websocket");
    fake_head(upstream(), 101, LENGTH_UNKNOWN, "");
    ck_assert(client->is_upgraded);
    post(KEY "Upgrade: websocket");
    assert_slice(upstream()->request.upgrade, "");
    respond_and_record();
    finish(2);
}
END_TEST

START_TEST(upstream_gets_no_forged_or_hop_by_hop_lines)
{
    start("");
    post(KEY "X-Forwarded-For: 10.0.0.1\nX_Forwarded_Host: evil\nForwarded: for=10.0.0.1\n"
             "Idempotency-Attempt: forged\nKeep-Alive: 5\nX-Request-Id: r1\nX-Own: 1\nX-Own: 2");
    struct headers sent = upstream()->request.headers;
    ASSERT_HEADER(sent, "X-Forwarded-For", "192.0.2.1");
    ASSERT_HEADER(sent, "X-Forwarded-Host", "shop.test");
    ASSERT_HEADER(sent, "X-Forwarded-Proto", "http");
    ASSERT_HEADER(sent, "X_Forwarded_Host", "");
    ASSERT_HEADER(sent, "Forwarded", "for=192.0.2.1;host=\"shop.test\";proto=http");
    ASSERT_HEADER(sent, "Keep-Alive", "");
    ASSERT_HEADER(sent, "X-Request-Id", "r1");
    ASSERT_HEADER(sent, "X-Own", "1|2");
    ASSERT_HEADER(sent, "Idempotency-Key", "k");
    ck_assert_uint_eq(strlen(fake_header(&sent, "Idempotency-Attempt")), (size_t)2 * TOKEN_SIZE);
    respond_and_record();
    finish(1);
}
END_TEST

START_TEST(trusted_proxy_keeps_its_forwarding_lines)
{
    start("[server]\ntrusted_proxies = 192.0.2.0/24");
    post(KEY "X-Forwarded-For: 10.0.0.1\nX-Forwarded-Proto: https");
    ASSERT_HEADER(upstream()->request.headers, "X-Forwarded-For", "10.0.0.1, 192.0.2.1");
    ASSERT_HEADER(upstream()->request.headers, "X-Forwarded-Proto", "https");
    respond_and_record();
    finish(1);
}
END_TEST

START_TEST(login_reserves_its_connection)
{
    start("");
    post(KEY "Authorization: NTLM abc");
    ck_assert(upstream()->request.logs_in && upstream()->request.reservation);
    respond_and_record();
    finish(1);
}
END_TEST

START_TEST(client_that_leaves_its_upload_claims_nothing)
{
    start("");
    struct fake_stream *client = worker_request(&worker, "POST", KEY, 3);
    fake_data(client, SLICE("pa"));
    leave(client);
    ck_assert_uint_eq(fake_store_submitted(STORE_INSERT), 0);
    assert_contains(fake_log_text(), "status=499");
    finish(0);
}
END_TEST

static const enum step later_steps[] = {STEP_IDENTIFY, STEP_CLAIM, STEP_RUN, STEP_RECORD};

static void leave_in(enum step step, struct fake_stream *client)
{
    if (CONTAINER_OF(worker.all.next, struct exchange, link)->step == step)
        leave(client);
}

START_TEST(client_that_leaves_later_changes_nothing)
{
    start("");
    struct fake_stream *client = upload(KEY, filler(HELPER_BODY_SIZE));
    leave_in(later_steps[_i], client);
    ck_assert(fake_loop_run_job());
    leave_in(later_steps[_i], client);
    fake_store_serve();
    leave_in(later_steps[_i], client);
    respond(201, "", SLICE("paid"));
    leave_in(later_steps[_i], client);
    fake_store_serve();
    ck_assert_int_eq(client->response.status, 0);

    struct fake_stream *retry = upload(KEY, filler(HELPER_BODY_SIZE));
    ck_assert(fake_loop_run_job());
    fake_store_serve();
    assert_paid(retry, "replayed");
    finish(1);
}
END_TEST

START_TEST(decoded_replay_follows_its_reader_and_ends_with_it)
{
    struct slice plain = filler((size_t)2 * HELPER_BODY_SIZE);
    Bytef coded[4096];
    uLongf size = sizeof coded;
    ck_assert_int_eq(compress(coded, &size, (const Bytef *)plain.data, plain.size), Z_OK);
    start("");
    post(KEY "Accept-Encoding: deflate");
    respond(201, "Content-Encoding: deflate", (struct slice){(const char *)coded, size});
    fake_store_serve();

    struct fake_stream *slow = post(KEY "Accept-Encoding: identity");
    struct fake_stream *leaving = post(KEY "Accept-Encoding: identity");
    leave(leaving);
    slow->is_congested = true;
    fake_loop_advance(1000);
    ck_assert_uint_lt(slow->body.size, plain.size);
    fake_drain(slow);
    fake_loop_advance(0);
    assert_response(slow, 201, "replayed");
    ck_assert(slice_equal(buffer_slice(&slow->body), plain));
    finish(1);
}
END_TEST

START_TEST(large_body_follows_its_reader_and_ends_with_it)
{
    start("");
    struct fake_stream *slow = post(KEY);
    slow->is_congested = true;
    respond(201, "", filler(HELPER_BODY_SIZE));
    fake_store_serve();
    ck_assert_int_eq(slow->response.length, HELPER_BODY_SIZE);
    ck_assert_uint_eq(slow->body.size, 0);
    ck_assert_uint_ge(budget_used(), HELPER_BODY_SIZE);
    fake_drain(slow);
    assert_response(slow, 201, "created");
    ck_assert(slice_equal(buffer_slice(&slow->body), filler(HELPER_BODY_SIZE)));

    struct fake_stream *leaving = upload(KEY, SLICE("pay"));
    leaving->is_congested = true;
    fake_store_serve();
    ck_assert_int_eq(leaving->response.status, 201);
    leave(leaving);
    finish(1);
}
END_TEST

START_TEST(trickle_ends_on_time_after_its_client_has_left)
{
    start("timeout = 2s\nlate_timeout = 3s\n" GUARD "on_store_error = pass");
    struct fake_stream *client = upload(KEY, SLICE("pay"));
    leave(client);
    fake_loop_advance(500);
    fake_store_complete(0, _i ? FATE_FAILED : FATE_SERVED);
    for (int i = 0; i < 9; i++) {
        fake_head(upstream(), 102, LENGTH_UNKNOWN, "");
        fake_store_serve_for(500);
    }
    ck_assert(upstream()->is_aborted);
    if (!_i)
        assert_problem(post(KEY), 502, "unknown", "outcome_unknown");
    finish(1);
}
END_TEST

START_TEST(oldest_abandoned_request_makes_way)
{
    start("[server]\nmax_connections = 4");
    leave(post(KEY));
    post("Idempotency-Key: timed-out");
    fake_silence(upstream());
    ck_assert_int_eq(worker.abandoned.group->slots, 2);
    leave(post("Idempotency-Key: newest"));
    fake_store_serve();
    ck_assert(fake_upstream(0)->is_aborted && fake_upstream(1)->is_held);
    assert_problem(post(KEY), 502, "unknown", "outcome_unknown");
    respond_and_record();
    assert_paid(post("Idempotency-Key: newest"), "replayed");
    fake_store_serve_for(LATE_TIMEOUT_MS);
    finish(3);
}
END_TEST

START_TEST(request_that_is_given_up_before_it_runs_frees_its_key)
{
    start("[server]\nmax_connections = 1");
    leave(upload(KEY, SLICE("pay")));
    fake_store_serve();
    ck_assert_uint_eq(fake_store_record_count(), 0);
    finish(0);
}
END_TEST

/* Leaves room for small holds only. */
static struct budget_hold crowd(void)
{
    struct budget_hold rival = {};
    budget_set(&rival, budget_limit() - budget_limit() / 8);
    return rival;
}

START_TEST(large_response_waits_for_room_and_then_does_without)
{
    bool has_length = _i & 1, room_comes = _i & 2;
    struct slice half = filler(HELPER_BODY_SIZE / 2);
    start("");
    struct fake_stream *client = post(KEY), *large = upstream();
    struct budget_hold rival = crowd();
    fake_head(large, 201, has_length ? HELPER_BODY_SIZE : LENGTH_UNKNOWN, "");
    if (!has_length)
        fake_data(large, half);
    fake_store_serve_for(1000);
    fake_drain(client);
    ck_assert(large->is_paused);

    struct fake_stream *small = post("Idempotency-Key: small");
    respond_and_record();
    assert_paid(small, "created");

    if (room_comes)
        budget_set(&rival, 0);
    fake_store_serve_for(4000);
    if (has_length)
        fake_data(large, half);
    fake_data(large, half);
    fake_end(large);
    fake_store_serve();
    assert_response(client, 201, "created");
    ck_assert_uint_eq(client->body.size, HELPER_BODY_SIZE);
    budget_set(&rival, 0);
    assert_response(post(KEY), room_comes ? 201 : 410, room_comes ? "replayed" : "not_stored");
    finish(2);
}
END_TEST

START_TEST(large_heads_need_room)
{
    struct buffer lines = {};
    buffer_printf(&lines, "Long: %.*s%c", SLICE_ARGS(filler(30000)), 0);
    start("");
    struct budget_hold rival = crowd();
    assert_problem(worker_request(&worker, "GET", lines.data, 0), 503, "", "max_buffered");
    struct fake_stream *client = post(KEY);
    respond(201, lines.data, SLICE("paid"));
    fake_store_serve();
    assert_paid(client, "created");
    ck_assert_uint_eq(strlen(fake_header(&client->response.headers, "Long")), 30000);
    assert_problem(post(KEY), 410, "not_stored", "response_not_stored");
    budget_set(&rival, 0);
    buffer_free(&lines);
    finish(1);
}
END_TEST

START_TEST(reset_while_recording_does_not_replace_the_cause)
{
    start("");
    struct fake_stream *client = post(KEY);
    fake_fail(upstream(), STREAM_CLOSED, "the upstream hung up");
    leave(client);
    fake_store_serve();
    assert_contains(fake_log_text(), "is now unknown: the upstream hung up");
    assert_contains(fake_log_text(), "cause=the upstream hung up");
    finish(1);
}
END_TEST

Suite *unit_suite(void)
{
    const TTest *const tests[] = {
        first_run_is_recorded_before_the_client_sees_it,
        retry_is_replayed_with_its_age,
        retries_that_do_not_fit_the_record_are_refused,
        bad_requests_are_refused_without_the_store,
        failed_claim_is_refused,
        record_under_a_missing_secret_is_refused,
        response_is_delivered_when_its_record_fails,
        late_response_is_kept_for_the_retry,
        first_late_deadline_stands,
        streamed_response_keeps_its_last_byte_for_the_record,
        response_that_stays_open_becomes_a_stream,
        broken_stream_never_looks_whole,
        oversized_response_is_relayed_but_not_kept,
        trusted_proxy_keeps_its_forwarding_lines,
        dawdling_upload_gives_way_to_others,
        bypass_outlives_its_client_until_the_head,
        key_that_was_seen_running_is_never_bypassed,
        keyless_request_streams_both_ways,
        unguarded_request_ends_with_either_side,
        only_unguarded_requests_upgrade_and_never_to_http2,
        upstream_gets_no_forged_or_hop_by_hop_lines,
        login_reserves_its_connection,
        client_that_leaves_its_upload_claims_nothing,
        decoded_replay_follows_its_reader_and_ends_with_it,
        large_body_follows_its_reader_and_ends_with_it,
        oldest_abandoned_request_makes_way,
        request_that_is_given_up_before_it_runs_frees_its_key,
        large_heads_need_room,
        reset_while_recording_does_not_replace_the_cause,
    };
    Suite *suite = suite_create("exchange");
    TCase *cases = loading_case(suite, "exchange");
    for (size_t i = 0; i < COUNT_OF(tests); i++)
        tcase_add_test(cases, tests[i]);
    tcase_add_loop_test(cases, only_an_unsent_request_frees_its_key, 0, COUNT_OF(failures));
    tcase_add_loop_test(cases, client_that_leaves_later_changes_nothing, 0, COUNT_OF(later_steps));
    tcase_add_loop_test(cases, slow_client_holds_the_upstream_back_until_it_leaves, 0, 2);
    tcase_add_loop_test(cases, trickle_ends_on_time_after_its_client_has_left, 0, 2);
    tcase_add_loop_test(cases, large_response_waits_for_room_and_then_does_without, 0, 4);
    return suite;
}
