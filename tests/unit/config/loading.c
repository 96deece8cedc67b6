#include "loading.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <unistd.h>

static char directory[PATH_MAX / 2];
static struct arena texts;
static struct config *loaded[1024];
static size_t loaded_count;

static void set_up(void)
{
    snprintf(directory, sizeof directory, "/tmp/idemproxy-config-XXXXXX");
    ck_assert_ptr_nonnull(mkdtemp(directory));
    ck_assert_int_eq(chdir(directory), 0);
}

static int on_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

static void tear_down(void)
{
    while (loaded_count)
        config_release(loaded[--loaded_count]);
    arena_free(&texts);
    ck_assert_int_eq(nftw(directory, on_entry, 4, FTW_DEPTH | FTW_PHYS), 0);
}

TCase *loading_case(Suite *suite, const char *name)
{
    TCase *test_case = unit_case(suite, name);
    tcase_add_checked_fixture(test_case, set_up, tear_down);
    return test_case;
}

void write_file(const char *name, struct slice text)
{
    FILE *file = fopen(name, "w");
    ck_assert_ptr_nonnull(file);
    ck_assert_uint_eq(fwrite(text.data, 1, text.size, file), text.size);
    fclose(file);
}

const char *path_to(const char *name)
{
    static char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    return path;
}

static struct config *try_load(const char *text, struct config_sources sources, struct error *error)
{
    static char *const environment[] = {"STATE_DIRECTORY=/state", nullptr};
    sources.file = sources.file ? sources.file : "test.ini";
    sources.environment = sources.environment ? sources.environment : environment;
    if (text)
        write_file(sources.file, slice_of(text));
    return config_load(&sources, error);
}

struct config *load_with(const char *text, struct config_sources sources)
{
    struct error error = {""};
    struct config *config = try_load(text, sources, &error);
    ck_assert_msg(config, "%s", error.text);
    ck_assert_uint_lt(loaded_count, COUNT_OF(loaded));
    return loaded[loaded_count++] = config;
}

struct config *load(const char *text)
{
    return load_with(text, (struct config_sources){});
}

void assert_refused_with(const char *text, struct config_sources sources, const char *message)
{
    struct error error;
    ck_assert_msg(!try_load(text, sources, &error), "loaded, but expected: %s", message);
    assert_contains(error.text, message);
}

void assert_refused(const char *text, const char *message)
{
    assert_refused_with(text, (struct config_sources){}, message);
}

const char *text_from(void (*add)(const struct config *, struct buffer *),
                      const struct config *config)
{
    struct buffer text = {};
    add(config, &text);
    const char *copy = arena_copy(&texts, buffer_slice(&text)).data;
    buffer_free(&text);
    return copy;
}

const struct route *default_route(const struct config *config)
{
    return &config->routes[config->route_count - 1];
}

void assert_contains(const char *text, const char *part)
{
    ck_assert_msg(strstr(text, part), "\"%.1500s\" lacks \"%s\"", text, part);
}
