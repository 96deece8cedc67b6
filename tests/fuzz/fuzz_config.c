/* An ini file is refused with its name and a cause, or prints as a file that means the same. No
 * secret or certificate that it names is opened. */
#include "fuzz.h"

#include "config/config.h"

#include <sys/mman.h>
#include <unistd.h>

static struct config *load(struct slice text, struct error *error)
{
    char path[32], *environment[] = {"STATE_DIRECTORY=/state", nullptr};
    int file = memfd_create("ini", MFD_CLOEXEC);
    REQUIRE(write(file, text.data, text.size) == (ssize_t)text.size);
    snprintf(path, sizeof path, "/dev/fd/%d", file);
    struct config_sources sources = {
        .file = path, .environment = environment, .settings_only = true};
    struct config *config = config_load(&sources, error);
    close(file);
    REQUIRE(config || strstr(error->text, path));
    return config;
}

static struct slice print_and_release(struct config *config, struct arena *arena)
{
    struct buffer out = {};
    config_changes(config, config, config, &out);
    REQUIRE(!out.size);
    REQUIRE(config_route(config, SLICE("a.example"), SLICE("/a/b"))->upstream <
                config->upstream_count ||
            !config->upstream_count);
    config_print(config, &out);
    config_release(config);
    return fuzz_keep(&out, arena);
}

static void fuzz(struct slice input, struct arena *arena)
{
    struct error error;
    struct config *config = load(input, &error);
    if (!config)
        return;
    struct slice printed = print_and_release(config, arena);
    config = load(printed, &error);
    if (!config)
        fprintf(stderr, "%s\n", error.text);
    REQUIRE(config);
    REQUIRE(slice_equal(print_and_release(config, arena), printed));
}
