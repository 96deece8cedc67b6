#include "base/memory.h"
#include "net/address.h"
#include "net/cidr.h"
#include "unit.h"

START_TEST(endpoints_read_back_as_written)
{
    const char *texts[] = {"127.0.0.1:80", "[::1]:65535", "my_app.internal:1", "unix:/run/a b"};
    for (size_t i = 0; i < COUNT_OF(texts); i++) {
        struct endpoint endpoint;
        struct error error;
        ck_assert(endpoint_parse(&endpoint, slice_of(texts[i]), 0, &error));
        struct endpoint_text formatted = endpoint_format(&endpoint);
        ck_assert_str_eq(formatted.text, texts[i]);
    }
}
END_TEST

START_TEST(a_bad_endpoint_is_told_why)
{
    const char *cases[][2] = {{"host", "host:port"},     {":80", "host is missing"},
                              {"::1:80", "in brackets"}, {"host:65536", "not a port"},
                              {"a b:80", "not a host"},  {"[host]:80", "not a host"},
                              {"unix:", "socket's path"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct endpoint endpoint;
        struct error error;
        ck_assert(!endpoint_parse(&endpoint, slice_of(cases[i][0]), 0, &error));
        ck_assert_msg(strstr(error.text, cases[i][1]), "%s", error.text);
    }
}
END_TEST

static bool contains(const char *range, const char *address)
{
    struct cidr cidr;
    struct ip ip = {};
    struct error error;
    ck_assert(cidr_parse(&cidr, slice_of(range), &error));
    ck_assert(!address || ip_parse(&ip, slice_of(address)));
    return cidrs_contain(&(struct cidrs){&cidr, 1}, &ip);
}

START_TEST(ranges_end_at_their_bit)
{
    ck_assert(contains("172.16.0.0/12", "172.31.255.255"));
    ck_assert(!contains("172.16.0.0/12", "172.32.0.0"));
    ck_assert(contains("fd00::/8", "fdff::1"));
    ck_assert(!contains("10.0.0.1", "10.0.0.2"));
    ck_assert(!contains("0.0.0.0/0", "::1"));
    ck_assert(!contains("0.0.0.0/0", nullptr));
    ck_assert(contains("unix", nullptr));
    ck_assert(!contains("unix", "127.0.0.1"));
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("address", endpoints_read_back_as_written, a_bad_endpoint_is_told_why,
                      ranges_end_at_their_bit);
}
