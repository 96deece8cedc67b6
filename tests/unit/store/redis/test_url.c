#include "store/redis/url.h"
#include "unit.h"

static struct arena arena;

static void free_arena(void)
{
    arena_free(&arena);
}

static const char *or_dash(const char *text)
{
    return text ? text : "-";
}

/* "user password database service host..." */
static void assert_reads_as(struct store_settings settings, const char *expected)
{
    struct redis_url url;
    struct error error;
    ck_assert_msg(redis_url_parse(&url, &settings, &arena, &error), "%s", error.text);
    struct buffer text = {};
    buffer_printf(&text, "%s %s %d %s", or_dash(url.login.user), or_dash(url.login.password),
                  (int)url.login.database, or_dash(url.service));
    for (const struct endpoint *seed = url.seeds.items; url.seeds.count--; seed++)
        buffer_printf(&text, " %s%s", seed->tls ? "tls:" : "", endpoint_format(seed).text);
    assert_slice(buffer_slice(&text), expected);
    buffer_free(&text);
}

static const char *const readings[][2] = {
    {"redis://cache", "- - 0 - cache:6379"},
    {"redis://cache:7000/", "- - 0 - cache:7000"},
    {"rediss://[::1]:7000/12", "- - 12 - tls:[::1]:7000"},
    {"redis://:secret@cache", "- secret 0 - cache:6379"},
    {"redis://app:@cache", "app - 0 - cache:6379"},
    {"redis://a%3Ab:p%40%25@cache", "a:b p@% 0 - cache:6379"},
    {"redis://app:a@b/c?d,e:f@cache/1", "app a@b/c?d,e:f 1 - cache:6379"},
    {"redis://:100%%zz%00%4@cache", "- 100%%zz%00%4 0 - cache:6379"},
    {"redis+unix:/run/redis@main.sock", "- - 0 - unix:/run/redis@main.sock"},
    {"redis+unix:///run/redis@main.sock?db=2", "- - 2 - unix:/run/redis@main.sock"},
    {"redis+unix://app:secret@/run/redis.sock", "app secret 0 - unix:/run/redis.sock"},
    {"redis+sentinel://a,b:5000/main", "- - 0 main a:26379 b:5000"},
    {"rediss+sentinel://:secret@a, b/main/3", "- secret 3 main tls:a:26379 tls:b:26379"},
    {"redis+cluster://a:1,b/0", "- - 0 - a:1 b:6379"},
    {"rediss+cluster://a", "- - 0 - tls:a:6379"},
};

START_TEST(each_form_is_read)
{
    assert_reads_as((struct store_settings){.url = readings[_i][0]}, readings[_i][1]);
}

START_TEST(a_password_file_goes_with_a_user)
{
    assert_reads_as((struct store_settings){.url = "redis://app@cache", .password = "a%41"},
                    "app - 0 - cache:6379");
}

static const struct {
    struct store_settings settings;
    const char *cause;
} mistakes[] = {
    {{.url = "redis:cache"}, "starts with redis://"},
    {{.url = "redis://"}, "no host"},
    {{.url = "redis://:secret@"}, "no host"},
    {{.url = "redis://secret@cache"}, "user:password"},
    {{.url = "redis://app:secret"}, "host:port"},
    {{.url = "redis://cache:70000"}, "host:port"},
    {{.url = "redis://a,b"}, "redis+cluster://"},
    {{.url = "redis://cache/zero"}, "is a number"},
    {{.url = "redis://cache?password=secret"}, "no ?parameters"},
    {{.url = "redis+unix:"}, "path"},
    {{.url = "redis+unix://run/redis.sock"}, "redis+unix:///PATH"},
    {{.url = "redis+unix://app:secret/run/redis.sock"}, "password@/PATH"},
    {{.url = "redis+unix:/run/redis.sock?password=secret"}, "?db="},
    {{.url = "redis+sentinel://a,b"}, "primary's name"},
    {{.url = "redis+cluster://a/1"}, "only database 0"},
    {{.url = "redis://:secret@cache", .password = "other"}, "password_file"},
    {{.url = "redis+sentinel://cache/a", .sentinel_user = "app"}, "sentinel_password_file"},
    {{.url = "redis://cache", .sentinel_password = "secret"}, "redis+sentinel://"},
    {{.url = "redis://cache", .ca_file = "/ca.pem"}, "rediss"},
};

START_TEST(a_mistake_is_named_without_the_password)
{
    struct redis_url url;
    struct error error;
    ck_assert(!redis_url_parse(&url, &mistakes[_i].settings, &arena, &error));
    ck_assert_msg(strstr(error.text, mistakes[_i].cause), "%s", error.text);
    ck_assert_ptr_null(strstr(error.text, "secret"));
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("redis url");
    TCase *tests = unit_case(suite, "url");
    tcase_add_checked_fixture(tests, nullptr, free_arena);
    tcase_add_loop_test(tests, each_form_is_read, 0, COUNT_OF(readings));
    tcase_add_test(tests, a_password_file_goes_with_a_user);
    tcase_add_loop_test(tests, a_mistake_is_named_without_the_password, 0, COUNT_OF(mistakes));
    return suite;
}
