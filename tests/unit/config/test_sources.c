/* Flags, the environment, secret files, and what -T shows of them. */
#include "loading.h"

#include <stdio.h>

#define WITH(...) ((struct config_sources){.environment = ENVIRONMENT(__VA_ARGS__)})

START_TEST(a_flag_beats_a_variable_which_beats_the_file)
{
    const char *text = UPSTREAM "[server]\nlisten = file:1";
    struct config_sources sources = WITH("IDEMPROXY_SERVER_LISTEN= \"variable:1\"\r");
    ck_assert_str_eq(load_with(text, sources)->listen.items[0].name, "variable");
    sources.listen = "flag:1";
    ck_assert_str_eq(load_with(text, sources)->listen.items[0].name, "flag");
    ck_assert_str_eq(load_with(text, WITH("IDEMPROXY_SERVER_LISTEN="))->listen.items[0].name,
                     "file");
}

START_TEST(a_route_inherits_from_a_variable_but_keeps_its_own)
{
    const struct config *config =
        load_with(UPSTREAM "[route a]\npath=/a\n[route b]\npath=/b\nttl=1",
                  WITH("IDEMPROXY_IDEMPOTENCY_TTL=5"));
    ck_assert_int_eq(config->routes[0].policy.ttl_ms, 5000);
    ck_assert_int_eq(config->routes[1].policy.ttl_ms, 1000);
}

START_TEST(a_bad_variable_or_flag_is_named)
{
    assert_refused_with(UPSTREAM, WITH("IDEMPROXY_STORE_URI=memory:"),
                        "IDEMPROXY_STORE_URI: unknown setting; did you mean IDEMPROXY_STORE_URL?");
    assert_refused_with(UPSTREAM, WITH("IDEMPROXY_STORE=memory:"), "mean IDEMPROXY_STORE_URL?");
    assert_refused_with(UPSTREAM, WITH("IDEMPROXY_STROE_URL=memory:"), "mean IDEMPROXY_STORE_URL?");
    assert_refused_with(UPSTREAM, WITH("IDEMPROXY_STORE_URL="), "URL: url: is empty");
    assert_refused_with(UPSTREAM, WITH("IDEMPROXY_STORE_URL_FILE="), "url_file: is empty");
    assert_refused_with(UPSTREAM, WITH("IDEMPROXY_SERVER_PORT=8080"), "unknown setting");
    assert_refused_with(UPSTREAM, WITH("IDEMPROXY_ROUTE_A_PATH=/a"), "only in a file");
    assert_refused_with(UPSTREAM, WITH("IDEMPROXY_LOG_LEVEL=loud"), "IDEMPROXY_LOG_LEVEL: level: ");
    assert_refused_with(UPSTREAM, WITH("IDEMPROXY_UPSTREAM_HOST_HEADER=a\r\nX: 1"),
                        "holds a control character");
    assert_refused_with("", (struct config_sources){.upstream = "app"}, "--upstream: url: ");
}

START_TEST(other_programs_variables_are_left_alone)
{
    const struct config *config = load_with(
        UPSTREAM,
        WITH("STATE_DIRECTORY=/state", "IDEMPROXY_SERVICE_HOST=10.0.0.1", "IDEMPROXY_VERSION=1",
             "IDEMPROXY_PORT=tcp://10.0.0.1:80", "IDEMPROXY_ADMIN_PORT=tcp://10.0.0.2:9180",
             "IDEMPROXY_ADMIN_SERVICE_PORT_HTTP=9180", "IDEMPROXY_ADMIN_PORT_9180_TCP_PROTO=tcp",
             "IDEMPROXY_STORE_REDIS_SERVICE_HOST=10.0.0.3"));
    ck_assert_str_eq(text_from(config_print, config), text_from(config_print, load(UPSTREAM)));
}

START_TEST(default_paths_lie_in_the_state_directory)
{
    const struct config *config =
        load_with(UPSTREAM, WITH("HOME=/h", "XDG_STATE_HOME=/x", "STATE_DIRECTORY=/s:/other"));
    ck_assert_str_eq(config->state_directory, "/s");
    ck_assert_str_eq(config->store.url, "sqlite:/s/records.db");
    ck_assert_str_eq(config->admin_socket, "/s/127.0.0.1-8080.sock");
    ck_assert_str_eq(load_with(UPSTREAM, WITH("HOME=/h", "XDG_STATE_HOME=/x"))->state_directory,
                     "/x/idemproxy");
    ck_assert_str_eq(load_with(UPSTREAM, WITH("HOME=/h", "XDG_STATE_HOME="))->state_directory,
                     "/h/.local/state/idemproxy");
    ck_assert_str_ne(load(UPSTREAM "[server]\nlisten = unix:/a/http.sock")->admin_socket,
                     load(UPSTREAM "[server]\nlisten = unix:/b/http.sock")->admin_socket);
}

START_TEST(a_default_socket_path_that_is_too_long_gets_a_warning)
{
    char variable[200];
    snprintf(variable, sizeof variable, "STATE_DIRECTORY=/%0100d", 0);
    const struct config *config = load_with(UPSTREAM, WITH(variable));
    ck_assert_ptr_null(config->admin_socket);
    assert_contains(text_from(config_warnings, config), "needs [admin] socket");
}

static const char with_password[] = UPSTREAM "[store]\nurl = redis://db\npassword_file = secret";
static const char *const password_files[] = {"p #;\"w", "p #;\"w\n", "\xef\xbb\xbfp #;\"w\r\n",
                                             "\n p #;\"w \n\n"};

START_TEST(a_password_file_is_read_as_people_save_it)
{
    write_file("secret", slice_of(password_files[_i]));
    ck_assert_str_eq(load(with_password)->store.password, "p #;\"w");
}

START_TEST(an_unusable_password_file_is_refused)
{
    assert_refused(with_password, "test.ini:5: password_file: ");
    ck_assert_ptr_null(
        load_with(with_password, (struct config_sources){.settings_only = true})->store.password);
    write_file("secret", SLICE(" \n"));
    assert_refused(with_password, "is empty");
    write_file("secret", SLICE("user\npassword\n"));
    assert_refused(with_password, "more than one line");
}

START_TEST(url_and_url_file_go_by_precedence)
{
    const char *text = UPSTREAM "[store]\nurl_file = url";
    write_file("url", SLICE("redis://:hunter2@db\r\n"));
    const struct config *config = load(text);
    ck_assert_str_eq(config->store.url, "redis://:hunter2@db");
    ck_assert_ptr_null(strstr(text_from(config_print, config), "hunter2"));
    ck_assert_str_eq(load(text_from(config_print, config))->store.url, config->store.url);

    ck_assert_str_eq(load_with(text, (struct config_sources){.store = "memory:"})->store.url,
                     "memory:");
    ck_assert_str_eq(
        load_with(UPSTREAM "[store]\nurl = memory:", WITH("IDEMPROXY_STORE_URL_FILE=url"))
            ->store.url,
        config->store.url);
    assert_refused(UPSTREAM "[store]\nurl = memory:\nurl_file = url", "keep one");
}

static const char *const urls[][2] = {
    {"redis://db:6379/1", "redis://db:6379/1"},
    {"redis://me:hunter2@db", "redis://me:***@db"},
    {"rediss://hunter2@db", "rediss://***@db"},
    {"redis+sentinel://:h@n/t?r:2@a:1,b:2/main", "redis+sentinel://:***@a:1,b:2/main"},
    {"redis://:h?n%74=r2@db", "redis://:***@db"},
    {"postgres://me:h?n%74=r2@db/shop?password=a@b", "postgres://me:***@db/shop?password=***"},
    {"postgres://me@db/shop", "postgres://me@db/shop"},
    {"postgres://db:5432/shop?password=a@b&sslmode=require&sslpassword=c",
     "postgres://db:5432/shop?password=***&sslmode=require&sslpassword=***"},
    {"postgresql://db?pass%77ord=a", "postgresql://db?pass%77ord=***"},
    {"plugin:/lib/store.so?token", "plugin:/lib/store.so?***"},
};

START_TEST(a_urls_secrets_are_hidden)
{
    const struct config *config =
        load_with("", (struct config_sources){.store = urls[_i][0], .settings_only = true});
    ck_assert_str_eq(config->store.url, urls[_i][0]);
    ck_assert_str_eq(config->store_label, urls[_i][1]);
    assert_contains(text_from(config_print, config), urls[_i][1]);
}

START_TEST(what_is_printed_loads_to_the_same)
{
    const struct config *config =
        load(UPSTREAM "[server]\nmax_buffered = 1MiB\n[upstream b]\nurl = unix:b.sock\n"
                      "[idempotency]\ncors_origins = *\nkey = \"json:/a ;b\"\n"
                      "[route a]\npath = /a%2Cb/**\nupstream = b\nttl = 1h\ncors_origins =");
    const char *printed = text_from(config_print, config);
    const struct config *again = load(printed);
    ck_assert_str_eq(text_from(config_print, again), printed);
    ck_assert_str_eq(default_route(again)->identity.key.text, "json:/a ;b");
    ck_assert_int_eq(again->routes[0].policy.processing_ttl_ms, 3600 * 1000L);
    ck_assert_uint_eq(again->routes[0].policy.cors_origins.count, 0);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("config/sources");
    TCase *tests = loading_case(suite, "sources");
    tcase_add_test(tests, a_flag_beats_a_variable_which_beats_the_file);
    tcase_add_test(tests, a_route_inherits_from_a_variable_but_keeps_its_own);
    tcase_add_test(tests, a_bad_variable_or_flag_is_named);
    tcase_add_test(tests, other_programs_variables_are_left_alone);
    tcase_add_test(tests, default_paths_lie_in_the_state_directory);
    tcase_add_test(tests, a_default_socket_path_that_is_too_long_gets_a_warning);
    tcase_add_loop_test(tests, a_password_file_is_read_as_people_save_it, 0,
                        COUNT_OF(password_files));
    tcase_add_test(tests, an_unusable_password_file_is_refused);
    tcase_add_test(tests, url_and_url_file_go_by_precedence);
    tcase_add_loop_test(tests, a_urls_secrets_are_hidden, 0, COUNT_OF(urls));
    tcase_add_test(tests, what_is_printed_loads_to_the_same);
    return suite;
}
