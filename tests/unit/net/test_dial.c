/* This program has its own getaddrinfo(), and its own clock so that it can skip ahead. */
#include "net/dial.h"
#include "unit.h"

#include <netdb.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

static struct loop *loop;
static struct endpoint endpoint;
static struct address address;
static int listener;

static struct {
    bool is_done;
    char failure[128];
} result;

static atomic_int dns_status, skipped_seconds;
static atomic_bool dns_hangs;
static sem_t dns_release;

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): libc's names are reserved
int clock_gettime(clockid_t clock, struct timespec *time)
{
    int status = (int)syscall(SYS_clock_gettime, clock, time);
    time->tv_sec += skipped_seconds;
    return status;
}

int getaddrinfo(const char *, const char *, const struct addrinfo *, struct addrinfo **first)
{
    if (dns_hangs)
        sem_wait(&dns_release);
    if (dns_status)
        return dns_status;
    *first = memory_zeroed(sizeof **first);
    **first = (struct addrinfo){.ai_addr = &address.any, .ai_addrlen = address.size};
    return 0;
}

void freeaddrinfo(struct addrinfo *first)
{
    free(first);
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static void setup(void)
{
    loop = loop_new(&(struct error){});
    sem_init(&dns_release, 0, 0);
}

static void teardown(void)
{
    sem_post(&dns_release);
    loop_free(loop);
}

static void open_listener(int backlog)
{
    ck_assert(address_from_endpoint(&address, &endpoint));
    listener = socket(address.any.sa_family, SOCK_STREAM, 0);
    ck_assert_int_eq(bind(listener, &address.any, address.size), 0);
    ck_assert_int_eq(listen(listener, backlog), 0);
}

static void listen_under_a_name(void)
{
    endpoint = (struct endpoint){.name = "127.0.0.1"};
    open_listener(16);
    ck_assert_int_eq(getsockname(listener, &address.any, &address.size), 0);
    endpoint = (struct endpoint){.name = "service.test", .port = ntohs(address.v4.sin_port)};
}

static void listen_with_full_backlog(void)
{
    endpoint = (struct endpoint){.is_unix = true};
    snprintf(endpoint.name, sizeof endpoint.name, "/tmp/idemproxy-dial-%d", getpid());
    open_listener(0);
    ck_assert_int_eq(connect(socket(AF_UNIX, SOCK_STREAM, 0), &address.any, address.size), 0);
}

static void on_done(void *, struct conn *conn, const char *failure)
{
    result.is_done = true;
    snprintf(result.failure, sizeof result.failure, "%s", conn ? "" : failure);
    if (conn)
        conn_close(conn);
}

static void start(int64_t timeout_ms)
{
    result.is_done = false;
    dial_start(loop, &(struct dial_request){
                         .endpoint = &endpoint, .timeout_ms = timeout_ms, .on_done = on_done});
}

static void expect(const char *failure)
{
    while (!result.is_done)
        event_base_loop(loop->base, EVLOOP_ONCE);
    if (endpoint.is_unix)
        unlink(endpoint.name);
    ck_assert_str_eq(result.failure, failure);
}

static void dial_later(int seconds, const char *failure)
{
    skipped_seconds += seconds;
    start(30000);
    expect(failure);
}

START_TEST(a_full_backlog_is_waited_for)
{
    listen_with_full_backlog();
    start(30000);
    for (int i = 0; i < 3 && !result.is_done; i++)
        event_base_loop(loop->base, EVLOOP_ONCE);
    close(accept(listener, nullptr, nullptr));
    expect("");
}
END_TEST

START_TEST(a_backlog_that_stays_full_times_out)
{
    listen_with_full_backlog();
    start(200);
    expect("the socket's backlog stayed full");
}
END_TEST

START_TEST(known_addresses_outlast_a_dns_outage)
{
    listen_under_a_name();
    dns_status = EAI_AGAIN;
    dial_later(0, gai_strerror(EAI_AGAIN));
    dns_status = 0;
    dial_later(2, "");
    dns_status = EAI_AGAIN;
    dial_later(2, "");
    dial_later(600, "");
}
END_TEST

START_TEST(a_name_that_is_gone_loses_its_addresses_after_a_minute)
{
    listen_under_a_name();
    dial_later(0, "");
    dns_status = EAI_NONAME;
    dial_later(2, "");
    dial_later(61, gai_strerror(EAI_NONAME));
    dns_status = 0;
    dial_later(2, "");
}
END_TEST

START_TEST(known_addresses_stand_in_for_a_look_up_that_hangs)
{
    listen_under_a_name();
    dial_later(0, "");
    dns_hangs = true;
    dial_later(2, "");
}
END_TEST

START_TEST(a_first_look_up_that_hangs_times_out)
{
    listen_under_a_name();
    dns_hangs = true;
    start(50);
    expect("the name look-up timed out");
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("dial");
    TCase *cases = unit_case(suite, "dial");
    tcase_add_checked_fixture(cases, setup, teardown);
    tcase_add_test(cases, a_full_backlog_is_waited_for);
    tcase_add_test(cases, a_backlog_that_stays_full_times_out);
    tcase_add_test(cases, known_addresses_outlast_a_dns_outage);
    tcase_add_test(cases, a_name_that_is_gone_loses_its_addresses_after_a_minute);
    tcase_add_test(cases, known_addresses_stand_in_for_a_look_up_that_hangs);
    tcase_add_test(cases, a_first_look_up_that_hangs_times_out);
    return suite;
}
