#include "base/memory.h"
#include "http/path.h"
#include "unit.h"

static const char *const paths[][2] = {
    {"", "/"},
    {"/", "/"},
    {"*", "*"},
    {"/a/b", "/a/b"},
    {"//a///b/", "/a/b"},
    {"/a/./b/../c/.", "/a/c"},
    {"/../../a", "/a"},
    {"/a/..", "/"},
    {"/a/%2e%2E/b", "/b"},
    {"/.well-known/.../a..", "/.well-known/.../a.."},
    {"/%41%7e%2d", "/A~-"},
    {"/a%2fb%c3%a9%00", "/a%2Fb%C3%A9%00"},
    {"/a%40b%3ac%2c,d%2b%28%29", "/a@b:c%2C%2Cd+()"},
    {"/a|b/%7c{[\"\\", "/a%7Cb/%7C%7B%5B%22%5C"},
    {"/a;b%3bc%3f%23", "/a;b%3Bc%3F%23"},
    {"/%2561", "/%2561"},
    {"/%%36%31/%", "/%2561/%25"},
    {"/é;v=1", "/%C3%A9;v=1"},
};

START_TEST(normalizes_once_and_for_all)
{
    struct arena arena = {};
    struct slice normal = path_normalize(slice_of(paths[_i][0]), &arena);
    assert_slice(normal, paths[_i][1]);
    struct slice again = path_normalize(normal, &arena);
    ck_assert(again.data == normal.data && again.size == normal.size);
    arena_free(&arena);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("path");
    TCase *cases = unit_case(suite, "path");
    tcase_add_loop_test(cases, normalizes_once_and_for_all, 0, COUNT_OF(paths));
    return suite;
}
