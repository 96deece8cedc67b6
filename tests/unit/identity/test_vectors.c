/* Public test data, which is not part of the project: JSONTestSuite, the samples of RFC 8785, and
 * the HTTP working group's structured-field tests. */
#include "identity/json.h"
#include "sample.h"
#include "unit.h"

#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#define VECTORS "../shared/vectors"

static struct arena arena;

static void free_arena(void)
{
    arena_free(&arena);
}

static struct slice read_file(const char *path)
{
    FILE *file = fopen(path, "re");
    ck_assert_msg(file && fseek(file, 0, SEEK_END) == 0, "cannot read %s", path);
    size_t size = (size_t)ftell(file);
    char *text = arena_alloc(&arena, size);
    ck_assert(fseek(file, 0, SEEK_SET) == 0 && fread(text, 1, size, file) == size);
    fclose(file);
    return (struct slice){text, size};
}

static void for_each_file(const char *pattern, void (*check)(const char *path))
{
    glob_t found;
    ck_assert_int_eq(glob(pattern, 0, nullptr, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++)
        check(found.gl_pathv[i]);
    globfree(&found);
}

static bool same_json(struct slice a, struct slice b)
{
    return !*sample_compare(WITH(.type = JSON, .raw_body = a), WITH(.type = JSON, .raw_body = b));
}

static void check_accepted(const char *path)
{
    struct slice document = read_file(path);
    struct buffer padded = {};
    buffer_add(&padded, SLICE(" \n"));
    buffer_add(&padded, document);
    buffer_add(&padded, SLICE("\t\r\n"));
    ck_assert_msg(same_json(document, buffer_slice(&padded)), "%s", path);
    buffer_free(&padded);
}

static void check_canonical(const char *path)
{
    char output[256];
    const char *name = strrchr(path, '/') + 1;
    snprintf(output, sizeof output, VECTORS "/json-canonical/output/%s", name);
    bool rounds_a_number = strcmp(name, "values.json") == 0;
    ck_assert_msg(same_json(read_file(path), read_file(output)) != rounds_a_number, "%s", path);
}

/* The value as it is spelled, or nothing. */
static struct slice find(struct slice document, const char *pointer)
{
    struct error error;
    struct slice canonical;
    struct json_probe probe = {};
    ck_assert(json_parse_pointer(slice_of(pointer), &probe.steps, &arena, &error));
    ck_assert(json_read(document, (struct json_probes){&probe, 1}, &canonical, &arena, &error));
    return probe.value;
}

static struct slice find_text(struct slice document, const char *pointer)
{
    struct error error;
    struct slice text;
    ck_assert(json_read(find(document, pointer), (struct json_probes){}, &text, &arena, &error));
    ck_assert(json_to_text(text, 0, &text, &arena, &error));
    return text;
}

static enum key_status judge_key(const char *selector, struct slice value, struct store_id *id)
{
    struct built_sample built;
    struct identity identity = {};
    struct error error;
    sample_build(&built, WITH(.key = selector, .key_lines = "", .raw_body = value));
    headers_add(&built.request.headers, &built.arena, SLICE("Key"), value);
    enum key_status status = identity_compute(&built.rules, &built.input, &identity, &error);
    identity_free(&identity);
    sample_free(&built);
    *id = identity.id;
    return status;
}

static void check_string(struct slice test)
{
    struct slice value = find_text(test, "/raw/0");
    if (!slice_starts_with(value, SLICE("\"")) || find(test, "/can_fail").size)
        return;
    size_t size = find(test, "/must_fail").size ? 0 : find_text(test, "/expected/0").size;
    struct store_id id, expected;
    enum key_status status = judge_key("header:Key", value, &id);
    ck_assert_msg(status == (size && size <= 255 ? KEY_FOUND : KEY_INVALID), "%.*s",
                  SLICE_ARGS(test));
    ck_assert(judge_key("json:/expected/0", test, &expected) == status || status == KEY_INVALID);
    ck_assert(status == KEY_INVALID || memcmp(&id, &expected, sizeof id) == 0);
}

static void check_strings(const char *path)
{
    struct slice tests = read_file(path);
    for (int index = 0;; index++) {
        char pointer[16];
        snprintf(pointer, sizeof pointer, "/%d", index);
        struct slice test = find(tests, pointer);
        ck_assert(test.size || index);
        if (!test.size)
            break;
        check_string(test);
    }
}

START_TEST(valid_json_is_read_as_json)
{
    for_each_file(VECTORS "/json-accept/*.json", check_accepted);
}

START_TEST(a_document_equals_its_rfc_8785_form)
{
    for_each_file(VECTORS "/json-canonical/input/*.json", check_canonical);
}

START_TEST(quoted_keys_are_rfc_9651_strings)
{
    for_each_file(VECTORS "/structured-field-strings/*.json", check_strings);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("vectors");
    if (access(VECTORS, R_OK) != 0) {
        puts("Skipping the public test data: " VECTORS " is absent");
        return suite;
    }
    TCase *cases = unit_case(suite, "vectors");
    tcase_add_checked_fixture(cases, nullptr, free_arena);
    tcase_add_test(cases, valid_json_is_read_as_json);
    tcase_add_test(cases, a_document_equals_its_rfc_8785_form);
    tcase_add_test(cases, quoted_keys_are_rfc_9651_strings);
    return suite;
}
