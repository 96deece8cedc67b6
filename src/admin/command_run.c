#include "admin/command.h"

#include "admin/command_bulk.h"
#include "admin/locate.h"
#include "admin/remote.h"
#include "base/clock.h"
#include "config/input.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/param.h>
#include <unistd.h>

enum {
    MAX_BODY = 256 << 20, /* the most that max_stored_response can be */
    PROGRESS_INTERVAL_MS = 100,
    PAUSE_PER_PAGE_TIME = 4,
    LONGEST_PAUSE_US = 100000
};

struct session {
    char socket_path[PATH_MAX];
    struct buffer target, body;
    struct remote_response response;

    bool wants_progress, shows_progress;
    int64_t scanned, shown_ms;
};

static bool read_body(struct buffer *body, const char *name, struct error *error)
{
    FILE *file = strcmp(name, "-") == 0 ? stdin : fopen(name, "rb");
    if (!input_read_all(file, MAX_BODY, body))
        return error_set(error, "cannot read %s: %s", name, strerror(errno));
    return body->size <= MAX_BODY || error_set(error, "%s is over 256 MiB", name);
}

static void write_target(struct buffer *target, const struct admin_command *command)
{
    for (size_t i = 0; i < command->word_count && i < 2; i++)
        buffer_printf(target, "/%s", command->words[i]);
    buffer_add_byte(target, '?');
    if (command->word_count > 2 && !command_is_bulk(command))
        remote_add_parameter(target, "id", slice_of(command->words[2]));
    for (size_t i = 0; i < command->option_count; i++)
        remote_add_parameter(target, command->options[i].name, slice_of(command->options[i].value));
    const char *sudo_user = getenv("SUDO_USER");
    if (sudo_user)
        remote_add_parameter(target, "sudo-user", slice_of(sudo_user));
}

static void hide_progress(struct session *session)
{
    if (session->shows_progress)
        fputs("\r\033[K", stderr);
    session->shows_progress = false;
}

static void show_progress(struct session *session)
{
    int64_t scanned;
    if (!session->wants_progress ||
        !slice_to_number(remote_header(&session->response, SLICE("Scanned")), &scanned))
        return;
    session->scanned += scanned;
    if (session->shows_progress && clock_ms() - session->shown_ms < PROGRESS_INTERVAL_MS)
        return;
    fprintf(stderr, "\rrecords: %" PRId64 " read", session->scanned);
    session->shows_progress = true;
    session->shown_ms = clock_ms();
}

static bool print_response(struct session *session, struct error *error)
{
    struct slice text = session->response.body;
    if (session->response.status != 200) {
        struct slice cause = slice_cut(&text, '\n');
        return error_set(error, "%.*s", SLICE_ARGS(cause));
    }
    if (text.size && isatty(STDOUT_FILENO))
        hide_progress(session);
    if (fwrite(text.data, 1, text.size, stdout) != text.size || fflush(stdout) != 0)
        return error_set(error, "cannot write the output: %s", strerror(errno));
    show_progress(session);
    return true;
}

/* Asks for a page only once the last is written, so a slow reader costs the daemon nothing. */
static bool fetch_pages(struct session *session, struct error *error)
{
    for (size_t without_cursor = session->target.size;;) {
        int64_t asked_us = clock_us();
        if (!remote_call(session->socket_path, buffer_slice(&session->target),
                         buffer_slice(&session->body), &session->response, error))
            return false;
        int64_t took_us = clock_us() - asked_us;
        if (!print_response(session, error))
            return false;
        struct slice cursor = remote_header(&session->response, SLICE("Cursor"));
        if (!cursor.size)
            return true;

        session->target.size = without_cursor;
        remote_add_parameter(&session->target, "cursor", cursor);
        /* Requests wait behind a page, so most of the time they get the store to themselves. */
        usleep((useconds_t)MIN(PAUSE_PER_PAGE_TIME * took_us, LONGEST_PAUSE_US));
    }
}

bool command_run(const struct admin_command *command, const struct config_sources *sources,
                 struct error *error)
{
    struct session session = {.wants_progress = isatty(STDERR_FILENO)};
    const char *socket_path = command_option(command, "socket");
    const char *body_file = command_option(command, "body-file");
    if (socket_path)
        snprintf(session.socket_path, PATH_MAX, "%s", socket_path);
    write_target(&session.target, command);

    bool done = (socket_path || locate_socket(session.socket_path, sources, error)) &&
                (!body_file || read_body(&session.body, body_file, error)) &&
                (command_is_bulk(command)
                     ? command_run_bulk(command, session.socket_path, buffer_slice(&session.target),
                                        buffer_slice(&session.body), error)
                     : fetch_pages(&session, error));
    hide_progress(&session);
    buffer_free(&session.target);
    buffer_free(&session.body);
    buffer_free(&session.response.bytes);
    return done;
}
