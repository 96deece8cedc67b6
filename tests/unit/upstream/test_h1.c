#include "upstream/upstream_rig.h"

#include <stdio.h>
#include <unistd.h>

#define HOST "Host: example.com\r\n"
#define OK "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"
#define CHUNKED "HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n"

static struct fake_owner owner;

static void setup(void)
{
    rig_setup();
    rig_add_server();
}

/* Returns the server's end of a new connection, with the head read. */
static int start(const struct upstream_request *request)
{
    rig_open(&owner, request);
    int fd = server_accept();
    server_skip_head(fd);
    return fd;
}

static int respond(int fd, const char *response)
{
    server_send(fd, response);
    rig_await(&owner, EVENT_END);
    return fd;
}

static int used_connection(void)
{
    struct upstream_request request = rig_request("GET");
    return respond(start(&request), OK);
}

static void expect_failure(enum stream_error error)
{
    rig_await(&owner, EVENT_FAILURE);
    ck_assert_int_eq(owner.error, error);
    ck_assert(!server_has_caller());
}

static struct upstream_request streamed_post(int64_t length)
{
    struct upstream_request request = rig_request("POST");
    request.has_body = request.streams_body = true;
    request.length = length;
    return request;
}

static void expect_request(const struct upstream_request *request, const char *text)
{
    rig_open(&owner, request);
    int fd = server_accept();
    server_expect(fd, text);
    stream_abort(owner.stream);
    server_expect_close(fd);
}

START_TEST(the_head_has_host_first_and_framing_last)
{
    struct header line = {.name = SLICE("x-A"), .value = SLICE("1")};
    struct upstream_request request = rig_request("PUT");
    request.target = SLICE("/a%2F?b");
    request.headers = (struct headers){.lines = &line, .count = 1};
    request.has_body = true;
    request.body = SLICE("abc");
    expect_request(&request,
                   "PUT /a%2F?b HTTP/1.1\r\n" HOST "x-A: 1\r\nContent-Length: 3\r\n\r\nabc");

    request = rig_request("POST");
    expect_request(&request, "POST / HTTP/1.1\r\n" HOST "\r\n");
    request.has_body = true;
    expect_request(&request, "POST / HTTP/1.1\r\n" HOST "Content-Length: 0\r\n\r\n");
    request = streamed_post(7);
    expect_request(&request, "POST / HTTP/1.1\r\n" HOST "Content-Length: 7\r\n\r\n");

    request = rig_request("GET");
    request.logs_in = true;
    expect_request(&request, "GET / HTTP/1.1\r\n" HOST "Connection: close\r\n\r\n");
    request.upgrade = SLICE("ws");
    expect_request(&request,
                   "GET / HTTP/1.1\r\n" HOST "Connection: Upgrade\r\nUpgrade: ws\r\n\r\n");
}
END_TEST

START_TEST(host_comes_from_the_settings_if_they_name_one_or_the_request_does_not)
{
    char text[64];
    snprintf(text, sizeof text, "GET / HTTP/1.1\r\nHost: 127.0.0.1:%u\r\n\r\n",
             rig.endpoints[0].port);
    struct upstream_request request = rig_request("GET");
    request.authority = SLICE("");
    expect_request(&request, text);

    rig.settings.host_header = "inner";
    request = rig_request("GET");
    expect_request(&request, "GET / HTTP/1.1\r\nHost: inner\r\n\r\n");
}
END_TEST

/* Once before there is a connection, and once after. */
START_TEST(trailers_pass_both_ways)
{
    struct upstream_request request = streamed_post(LENGTH_UNKNOWN);
    rig_open(&owner, &request);
    if (_i)
        rig_await(&owner, EVENT_DRAINED);
    char value[] = "1";
    struct header line = {.name = SLICE("Sum"), .value = slice_of(value)};
    stream_write(owner.stream, SLICE("abc"));
    stream_end(owner.stream, &(struct headers){.lines = &line, .count = 1});
    value[0] = '?';

    int fd = server_accept();
    server_expect(fd, "POST / HTTP/1.1\r\n" HOST "Transfer-Encoding: chunked\r\n\r\n"
                      "3\r\nabc\r\n0\r\nSum: 1\r\n\r\n");
    respond(fd, CHUNKED "2\r\nok\r\n0\r\nStatus: 0\r\n\r\n");
    ck_assert_str_eq(owner.body, "ok");
    ck_assert_str_eq(owner.trailers, "Status=0");
}
END_TEST

START_TEST(interim_heads_pass_but_for_100_and_head_has_no_body)
{
    struct upstream_request request = rig_request("HEAD");
    respond(start(&request), "HTTP/1.1 100 Continue\r\n\r\nHTTP/1.1 103 Early Hints\r\n\r\n"
                             "HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\n");
    ck_assert_uint_eq(owner.seen[EVENT_INTERIM], 1);
    ck_assert_int_eq(owner.status, 200);
    ck_assert(!owner.has_body);
}
END_TEST

START_TEST(a_close_ends_a_response_without_a_length)
{
    struct upstream_request request = rig_request("GET");
    int fd = start(&request);
    server_send(fd, "HTTP/1.0 200 OK\r\n\r\nall");
    close(fd);
    rig_await(&owner, EVENT_END);
    ck_assert(owner.has_body);
    ck_assert_str_eq(owner.body, "all");
}
END_TEST

START_TEST(an_offered_upgrade_hands_over_the_connection)
{
    struct upstream_request request = rig_request("GET");
    request.upgrade = SLICE("a, ws");
    server_send(start(&request), "HTTP/1.1 101 Switching\r\nUpgrade: ws\r\n\r\n");
    rig_await(&owner, EVENT_UPGRADE);
    ck_assert_int_eq(owner.status, 101);
}
END_TEST

static const struct {
    const char *response;
    enum stream_error error;
} broken[] = {
    {"", STREAM_CLOSED},
    {"HTTP/1.1 200", STREAM_CLOSED},
    {"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nok", STREAM_CLOSED},
    {CHUNKED "2\r\nok\r\n", STREAM_CLOSED},
    {CHUNKED "z\r\n", STREAM_MALFORMED},
    {"hello\r\n\r\n", STREAM_MALFORMED},
    {"HTTP/1.1 200 OK\r\nA: 1\r\n folded\r\n\r\n", STREAM_MALFORMED},
    {"HTTP/1.1 101 Switching\r\nUpgrade: ws\r\n\r\n", STREAM_MALFORMED},
};

START_TEST(a_failure_on_a_new_connection_counts_as_sent)
{
    struct upstream_request request = rig_request("GET");
    request.may_resend = true;
    int fd = start(&request);
    server_send(fd, broken[_i].response);
    close(fd);
    expect_failure(broken[_i].error);
}
END_TEST

START_TEST(a_close_before_sending_moves_any_request_to_a_new_connection)
{
    close(used_connection());
    struct upstream_request request = rig_request("POST");
    respond(start(&request), OK);
    ck_assert_str_eq(owner.body, "ok");
}
END_TEST

START_TEST(a_close_after_sending_resends_only_what_is_harmless_and_unanswered)
{
    bool has_begun = _i == 2;
    int fd = used_connection();
    struct upstream_request request = rig_request("GET");
    request.may_resend = _i != 1;
    rig_open(&owner, &request);
    server_skip_head(fd);
    server_send(fd, has_begun ? "H" : "");
    close(fd);
    if (!request.may_resend || has_begun) {
        expect_failure(STREAM_CLOSED);
        return;
    }
    fd = server_accept();
    server_expect(fd, "GET / HTTP/1.1\r\n" HOST "\r\n");
    respond(fd, OK);
}
END_TEST

static const struct {
    const char *body, *upgrade, *response;
    bool is_uploading, logs_in;
} last_requests[] = {
    {"", "", .response = "HTTP/1.1 200 OK\r\nConnection: close\r\nContent-Length: 0\r\n\r\n"},
    {"", "", .response = "HTTP/1.0 200 OK\r\nContent-Length: 0\r\n\r\n"},
    {"", "", .response = "HTTP/1.1 204 No Content\r\nContent-Length: 2\r\n\r\n"},
    {"", "", .response = OK "surplus"},
    {"a body", "", .response = OK},
    {"", "ws", .response = OK},
    {"", "", OK, .is_uploading = true},
    {"", "", OK, .logs_in = true},
};

START_TEST(a_connection_is_not_reused_where_stray_bytes_or_a_login_could_follow)
{
    struct upstream_request request =
        last_requests[_i].is_uploading ? streamed_post(9) : rig_request("GET");
    request.body = slice_of(last_requests[_i].body);
    request.upgrade = slice_of(last_requests[_i].upgrade);
    request.logs_in = last_requests[_i].logs_in;
    int first = respond(start(&request), last_requests[_i].response);
    ck_assert_int_ne(used_connection(), first);
    server_expect_close(first);
}
END_TEST

START_TEST(a_reserved_connection_serves_only_its_holder)
{
    struct upstream_request request = rig_request("GET");
    request.logs_in = true;
    request.reservation = reservation_new();
    reservation_move(request.reservation, nullptr);
    int fd = respond(start(&request), OK);
    used_connection();

    reservation_move(request.reservation, rig.pool);
    rig_open(&owner, &request);
    server_expect(fd, "GET / HTTP/1.1\r\n" HOST "\r\n");
    reservation_free(request.reservation);
    server_expect_close(respond(fd, OK));
}
END_TEST

START_TEST(a_server_that_does_not_read_congests_the_stream_until_it_does)
{
    static char piece[64 * 1024];
    struct upstream_request request = streamed_post(INT64_MAX);
    int fd = start(&request);
    size_t unread = 0;
    for (; !stream_is_congested(owner.stream); rig_turn()) {
        stream_write(owner.stream, (struct slice){piece, sizeof piece});
        unread += sizeof piece;
        ck_assert_uint_lt(unread, 1 << 28);
    }
    owner.seen[EVENT_DRAINED] = 0;
    while (unread)
        unread -= server_read(fd, piece, sizeof piece);
    rig_await(&owner, EVENT_DRAINED);
    ck_assert(!stream_is_congested(owner.stream));
    stream_abort(owner.stream);
}
END_TEST

START_TEST(a_pause_holds_back_the_response_and_the_timeout)
{
    struct upstream_request request = rig_request("GET");
    request.timeout_ms = 10;
    rig_open(&owner, &request);
    stream_pause(owner.stream);
    int fd = server_accept();
    server_skip_head(fd);
    server_send(fd, CHUNKED "2\r\nok\r\n");
    rig_run_for(50);
    ck_assert_uint_eq(owner.seen[EVENT_DATA] + owner.seen[EVENT_SILENCE], 0);

    stream_resume(owner.stream);
    rig_await(&owner, EVENT_SILENCE);
    respond(fd, "0\r\n\r\n");
    ck_assert_str_eq(owner.body, "ok");
}
END_TEST

/* The rig fails the test if another event follows. */
START_TEST(any_event_may_abort)
{
    enum stream_event event = _i;
    struct upstream_request request =
        event == EVENT_DRAINED ? streamed_post(9) : rig_request("GET");
    if (event == EVENT_SILENCE)
        request.timeout_ms = 1;
    rig_open(&owner, &request);
    owner.abort_in = event;
    int fd = server_accept();
    if (event < EVENT_DRAINED) {
        server_skip_head(fd);
        server_send(fd, "HTTP/1.1 103 Early Hints\r\n\r\n" CHUNKED "1\r\na\r\n1\r\nb\r\n0\r\n\r\n");
    }
    server_expect_close(fd);
    ck_assert_uint_eq(owner.seen[event], 1);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("upstream h1");
    TCase *cases = unit_case(suite, "h1");
    tcase_add_checked_fixture(cases, setup, rig_teardown);
    tcase_add_test(cases, the_head_has_host_first_and_framing_last);
    tcase_add_test(cases, host_comes_from_the_settings_if_they_name_one_or_the_request_does_not);
    tcase_add_loop_test(cases, trailers_pass_both_ways, 0, 2);
    tcase_add_test(cases, interim_heads_pass_but_for_100_and_head_has_no_body);
    tcase_add_test(cases, a_close_ends_a_response_without_a_length);
    tcase_add_test(cases, an_offered_upgrade_hands_over_the_connection);
    tcase_add_loop_test(cases, a_failure_on_a_new_connection_counts_as_sent, 0, COUNT_OF(broken));
    tcase_add_test(cases, a_close_before_sending_moves_any_request_to_a_new_connection);
    tcase_add_loop_test(cases, a_close_after_sending_resends_only_what_is_harmless_and_unanswered,
                        0, 3);
    tcase_add_loop_test(cases, a_connection_is_not_reused_where_stray_bytes_or_a_login_could_follow,
                        0, COUNT_OF(last_requests));
    tcase_add_test(cases, a_reserved_connection_serves_only_its_holder);
    tcase_add_test(cases, a_server_that_does_not_read_congests_the_stream_until_it_does);
    tcase_add_test(cases, a_pause_holds_back_the_response_and_the_timeout);
    tcase_add_loop_test(cases, any_event_may_abort, EVENT_INTERIM, EVENT_END);
    return suite;
}
