#include "admin/command_bulk.h"

#include "admin/keys_line.h"
#include "admin/remote.h"
#include "config/input.h"

#include <errno.h>
#include <stdio.h>

enum {
    MAX_LINE = 16 << 20,
    WINDOW = 8 /* lines under way at once, which share the store's round trips and syncs */
};

struct pending {
    size_t line_number;
    int fd; /* -1 if the line was not sent */
    struct error error;
};

struct bulk {
    const struct admin_command *command;
    const char *socket_path;
    struct slice common_target, common_body;
    struct buffer line, target;
    size_t line_number;
    struct remote_response response;

    struct pending window[WINDOW]; /* a ring, so that lines are reported in order */
    size_t started, finished, failed;
};

/* Keeps one byte over MAX_LINE at most. False at the end of the input. */
static bool read_line(struct buffer *line)
{
    int byte;
    line->size = 0;
    while ((byte = getchar_unlocked()) != EOF && byte != '\n')
        if (line->size <= MAX_LINE)
            buffer_add_byte(line, (char)byte);
    return byte != EOF || line->size;
}

/* Files that were joined may have a byte order mark on any line. */
static struct slice trim_line(struct slice text)
{
    text = input_skip_byte_order_marks(text);
    text.size -= text.size && text.data[text.size - 1] == '\r';
    return slice_trim(text);
}

/* What the command line gives overrides the line. */
static bool prepare_request(struct bulk *bulk, struct slice text, struct slice *body,
                            struct arena *arena, struct error *error)
{
    const struct admin_command *command = bulk->command;
    bool resolves = strcmp(command->words[1], "resolve") == 0;
    struct keys_line line;
    if (bulk->line.size > MAX_LINE)
        return error_set(error, "it is over 16 MiB; give so large an answer with --body-file");
    if (!keys_line_read(&line, text, resolves, arena, error))
        return false;

    bulk->target.size = 0;
    buffer_add(&bulk->target, bulk->common_target);
    remote_add_parameter(&bulk->target, "id", line.id);
    remote_add_parameter(&bulk->target, "attempt", line.attempt);
    if (resolves && !command_option(command, "status")) {
        if (!line.status.data)
            return error_set(error, "it has no \"status\", and there is no --status");
        if (line.is_only_listed && !command_option(command, "body-file"))
            return error_set(error, "it lists a recorded answer, which an empty one would replace; "
                                    "give it the right \"status\" and a \"body\" (\"\" for none)");
        remote_add_parameter(&bulk->target, "status", line.status);
    }
    for (size_t i = 0; i < line.headers.count && !command_option(command, "header"); i++)
        remote_add_parameter(&bulk->target, "header", line.headers.items[i]);
    *body = command_option(command, "body-file") ? bulk->common_body : line.body;
    return true;
}

/* False if the daemon is out of reach, which no later line would mend. */
static bool start_line(struct bulk *bulk, struct slice text, struct error *error)
{
    struct pending *pending = &bulk->window[bulk->started % WINDOW];
    struct arena arena = {};
    struct slice body = {};
    pending->line_number = bulk->line_number;
    pending->fd = -1;
    bool is_valid = prepare_request(bulk, text, &body, &arena, &pending->error);
    if (is_valid)
        pending->fd = remote_send(bulk->socket_path, buffer_slice(&bulk->target), body, error);
    arena_free(&arena);
    if (is_valid && pending->fd < 0)
        return error_set(error, "stopped before line %zu: %s", bulk->line_number, error->text);
    bulk->started++;
    return true;
}

static void finish_line(struct bulk *bulk)
{
    struct pending *pending = &bulk->window[bulk->finished++ % WINDOW];
    bool has_response = pending->fd >= 0 && remote_receive(pending->fd, bulk->socket_path,
                                                           &bulk->response, &pending->error);
    bool is_done = has_response && bulk->response.status == 200;
    bulk->failed += !is_done;
    for (struct slice rest = has_response ? bulk->response.body : slice_of(pending->error.text);
         rest.size;) {
        struct slice said = slice_cut(&rest, '\n');
        fprintf(is_done ? stdout : stderr, "line %zu: %.*s\n", pending->line_number,
                SLICE_ARGS(said));
    }
    fflush(stdout);
}

static bool start_lines(struct bulk *bulk, struct error *error)
{
    while (read_line(&bulk->line)) {
        struct slice text = trim_line(buffer_slice(&bulk->line));
        if (++bulk->line_number == 1 && slice_starts_with(text, SLICE("\xff\xfe")))
            return error_set(error, "the input is in UTF-16; save it as UTF-8");
        if (!text.size && bulk->line.size <= MAX_LINE)
            continue;
        if (bulk->started - bulk->finished == WINDOW)
            finish_line(bulk);
        if (ferror(stdout))
            return error_set(error, "stopped before line %zu: cannot write the output",
                             bulk->line_number);
        if (!start_line(bulk, text, error))
            return false;
    }
    return !ferror(stdin) || error_set(error, "cannot read the input: %s", strerror(errno));
}

bool command_run_bulk(const struct admin_command *command, const char *socket_path,
                      struct slice target, struct slice body, struct error *error)
{
    struct bulk bulk = {.command = command,
                        .socket_path = socket_path,
                        .common_target = target,
                        .common_body = body};
    bool has_started_all = start_lines(&bulk, error);
    while (bulk.finished < bulk.started)
        finish_line(&bulk);
    buffer_free(&bulk.line);
    buffer_free(&bulk.target);
    buffer_free(&bulk.response.bytes);
    if (!has_started_all)
        return false;
    if (bulk.failed)
        return error_set(error, "%zu of %zu lines failed", bulk.failed, bulk.finished);
    return !ferror(stdout) || error_set(error, "every line was done, but the output was lost");
}
