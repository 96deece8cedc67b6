#include "loading.h"

#include <sys/stat.h>

static const char clean[] = UPSTREAM "[idempotency]\nttl = 2h\nmethods = POST, PUT\n"
                                     "[route pay]\npath = /pay\n";

static const char *const spellings[] = {
    "\xef\xbb\xbf[upstream]\r\nurl = http://127.0.0.1:3000\r\n[idempotency]\r\nttl = 2h\r\n"
    "methods = POST, PUT\r\n[route pay]\r\npath = /pay\r\n",
    "# old Macs\r[upstream]\rurl = http://127.0.0.1:3000\r[idempotency]\rttl = 2h\r"
    "methods = POST, PUT\r[route pay]\rpath = /pay",
    "  [ UPSTREAM ]\n\tURL=http://127.0.0.1:3000  \n\n[Idempotency]\n  TTL\t=\t2h\n"
    "  Methods: post,put,\n[Route   pay]\n    path = /pay/\n",
    "; one\n[upstream] # two\nurl = http://127.0.0.1:3000 ; it's three\n  # caf\xe9\n"
    "[idempotency];five\nttl = 2h\t#six\nmethods = POST, PUT\n[route pay]\npath = /pay\n",
    "[upstream]\nurl = \"http://127.0.0.1:3000\" ; \"x\"\n[idempotency]\nttl = '2h'\n"
    "methods = \"POST\", \"PUT\"\n[route \"pay\"]\npath = \"/pay\"\n",
    "[route pay]\npath = /pay\n[idempotency]\nttl = 2h\n[log]\n" UPSTREAM
    "[idempotency]\nmethods = POST, PUT\n",
};

START_TEST(a_file_as_people_save_it_reads_like_a_clean_one)
{
    const char *expected = text_from(config_print, load(clean));
    ck_assert_str_eq(text_from(config_print, load(spellings[_i])), expected);
}

static const struct {
    const char *text, *message;
} faults[] = {
    {"[idempotency]\n\ntll = 1h", "test.ini:3: unknown key \"tll\" in [idempotency]; did you mean "
                                  "\"ttl\"?"},
    {"[route a]\r\nmaxKeyLength = 9", "test.ini:2: unknown key \"maxKeyLength\" in [route]; did "
                                      "you mean \"max_key_length\"?"},
    {"[server]\nttl = 1h", "test.ini:2: unknown key \"ttl\" in [server]; it belongs in "
                           "[idempotency]"},
    {"\n[idempotence]\n", "test.ini:2: unknown section [idempotence]; did you mean [idempotency]?"},
    {"[log]\nlevel = info\n[log]\nLEVEL = warn", ":4: \"level\" is repeated; the first is at "
                                                 "test.ini:2"},
    {"[route a]\n[route A]", "test.ini:2: [route A] is repeated; the first is at test.ini:1"},
    {"ttl = 1h", "test.ini:1: \"ttl\" stands before any [section]"},
    {"[idempotency]\nrequired\nttl = 1h", "test.ini:2: expected `key = value`"},
    {"[idempotency]\nmethods = POST,\n  PUT\n", "test.ini:3: expected `key = value`"},
    {"[idempotency]\ncaller = host,\n  cookie:session\n", "a list must stand on one line"},
    {"[server", "test.ini:1: the section's name lacks its ']'"},
    {"[server] workers = 1", "test.ini:1: only a comment may follow"},
    {"[server one]", "test.ini:1: [server] takes no name"},
    {"[route]", "test.ini:1: a route needs a name"},
    {"[route a\"b]", "test.ini:1: a section's name is"},
    {"[route Default]", "test.ini:1: the route name \"default\""},
    {"[store]\nprefix = \"a", "test.ini:2: prefix: the quote is not closed"},
    {"[store]\nprefix = a\xc2\xa0", "test.ini:2: the line holds a no-break space"},
    {"[store]\nprefix = \xe2\x80\x9cx\xe2\x80\x9d", "test.ini:2: the line holds a curly quote"},
    {"[upstream]\nhost_header = a\x1b", "test.ini:2: the line holds a control character"},
    {"", "test.ini: there is no upstream"},
};

START_TEST(a_fault_is_told_with_its_line)
{
    assert_refused(faults[_i].text, faults[_i].message);
}

START_TEST(a_file_that_is_not_text_is_refused)
{
    assert_refused(nullptr, "test.ini: cannot read it: No such file");
    write_file("test.ini", SLICE("\xff\xfe[\0l\0o\0g\0]\0"));
    assert_refused(nullptr, "save it as UTF-8");
    assert_refused_with(nullptr, (struct config_sources){.file = "."}, "Is a directory");
}

START_TEST(long_lines_and_names_are_not_cut)
{
    const char *name = "a-name-that-is-nearly-as-long-as-the-name-of-a-section-may-be";
    struct buffer text = {};
    buffer_printf(&text, UPSTREAM "[route %s]\npath = /0", name);
    for (int i = 1; i < 2000; i++)
        buffer_printf(&text, ", /%d", i);
    buffer_add_byte(&text, '\0');
    ck_assert_str_eq(config_route(load(text.data), SLICE(""), SLICE("/1999"))->name, name);

    text.size--;
    buffer_printf(&text, "%*s", 64 * 1024, "x");
    buffer_add_byte(&text, '\0');
    assert_refused(text.data, "test.ini:4: the line is over 64 KiB");
    buffer_free(&text);
}

START_TEST(comment_signs_can_be_part_of_a_value)
{
    const struct config *config =
        load(UPSTREAM "[idempotency]\nkey = json:/a#b;c\nscope = \"json:/a #b\" # comment");
    ck_assert_str_eq(default_route(config)->identity.key.text, "json:/a#b;c");
    ck_assert_str_eq(default_route(config)->identity.scope.text, "json:/a #b");
}

START_TEST(relative_paths_start_at_the_files_folder)
{
    ck_assert_int_eq(mkdir("etc", 0700), 0);
    const struct config *config =
        load_with("[upstream]\nurl = unix:app.sock\n[store]\nurl = sqlite:./records.db\n"
                  "[admin]\nsocket = admin.sock",
                  (struct config_sources){.file = "etc/test.ini", .listen = "unix:flag.sock"});
    ck_assert_str_eq(config->upstreams[0].endpoints.items[0].name, path_to("etc/app.sock"));
    ck_assert_str_eq(config->store.url + strlen("sqlite:"), path_to("etc/records.db"));
    ck_assert_str_eq(config->admin_socket, path_to("etc/admin.sock"));
    ck_assert_str_eq(config->listen.items[0].name, path_to("flag.sock"));
    ck_assert_ptr_null(config->state_directory);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("config/ini");
    TCase *tests = loading_case(suite, "ini");
    tcase_add_loop_test(tests, a_file_as_people_save_it_reads_like_a_clean_one, 0,
                        COUNT_OF(spellings));
    tcase_add_loop_test(tests, a_fault_is_told_with_its_line, 0, COUNT_OF(faults));
    tcase_add_test(tests, a_file_that_is_not_text_is_refused);
    tcase_add_test(tests, long_lines_and_names_are_not_cut);
    tcase_add_test(tests, comment_signs_can_be_part_of_a_value);
    tcase_add_test(tests, relative_paths_start_at_the_files_folder);
    return suite;
}
