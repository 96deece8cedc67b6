#include "report/log_file.h"

#include "base/memory.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zlib.h>

enum {
    LONGEST_LINE = 256 * 1024, /* far above any access line */
    PROGRESS_INTERVAL_MS = 200,
    MEGABYTE = 1000 * 1000
};

struct progress {
    const char *name;
    int64_t file_size; /* 0 for a pipe */
    int64_t due_ms;
    int width; /* of what is on the screen */
};

static void erase_progress(const struct progress *progress)
{
    if (progress->width)
        fprintf(stderr, "\r%*s\r", progress->width, "");
}

static void show_progress(struct progress *progress, gzFile file, int64_t bytes)
{
    if (clock_ms() < progress->due_ms)
        return;
    progress->due_ms = clock_ms() + PROGRESS_INTERVAL_MS;
    progress->width =
        fprintf(stderr, "\rReading %.40s: %" PRId64 " MB", progress->name, bytes / MEGABYTE);
    if (progress->file_size)
        progress->width += fprintf(stderr, ", %.0f%%",
                                   100.0 * (double)gzoffset(file) / (double)progress->file_size);
}

/* Returns the unfinished line at the end. */
static struct slice take_lines(struct slice rest, bool *is_overlong, struct tally *tally)
{
    for (const char *end; (end = memchr(rest.data, '\n', rest.size));) {
        size_t size = (size_t)(end - rest.data);
        if (!*is_overlong)
            tally_add(tally, slice_first(rest, size));
        *is_overlong = false;
        rest = slice_after(rest, size + 1);
    }
    return rest;
}

static void read_lines(gzFile file, struct tally *tally, struct progress *progress)
{
    char *space = memory_alloc(LONGEST_LINE);
    size_t held = 0;
    int64_t bytes = 0;
    bool is_overlong = false;
    for (int got; (got = gzread(file, space + held, (unsigned)(LONGEST_LINE - held))) > 0;) {
        struct slice rest =
            take_lines((struct slice){space, held + (size_t)got}, &is_overlong, tally);
        if (rest.size == LONGEST_LINE && !is_overlong) {
            tally->skipped_lines++;
            is_overlong = true;
        }
        held = is_overlong ? 0 : rest.size;
        memmove(space, rest.data, held);
        bytes += got;
        show_progress(progress, file, bytes);
    }
    if (held)
        tally_add(tally, (struct slice){space, held});
    free(space);
}

bool log_file_read(const char *path, struct tally *tally, struct error *error)
{
    bool is_standard = strcmp(path, "-") == 0;
    const char *name = is_standard ? "standard input" : path;
    if (is_standard && isatty(STDIN_FILENO))
        return error_set(error, "name a log file, or pipe one in, as in: "
                                "journalctl -u idemproxy | idemproxy report");
    int descriptor = is_standard ? dup(STDIN_FILENO) : open(path, O_RDONLY | O_CLOEXEC);
    if (descriptor < 0)
        return error_set(error, "cannot read %s: %s", name, strerror(errno));

    struct stat status;
    struct progress progress = {
        .name = name,
        .file_size =
            fstat(descriptor, &status) == 0 && S_ISREG(status.st_mode) ? status.st_size : 0,
        .due_ms = isatty(STDERR_FILENO) ? 0 : INT64_MAX};
    gzFile file = memory_check(gzdopen(descriptor, "r"));
    read_lines(file, tally, &progress);
    erase_progress(&progress);

    int code;
    const char *cause = gzerror(file, &code);
    if (code != Z_OK) { /* zlib's message starts with its own name for the descriptor */
        struct slice words = slice_of(cause);
        slice_cut(&words, ' ');
        error_set(error, "cannot read %s: %s%.*s", name,
                  code == Z_ERRNO ? "" : "its gzip data is damaged: ", SLICE_ARGS(words));
    }
    gzclose(file);
    return code == Z_OK;
}
