#include "daemon/command_line.h"
#include "daemon/daemon.h"

#include <errno.h>
#include <stdio.h>

enum {
    EXIT_USAGE = 2
};

/* Returns the exit status. */
static int print(struct slice text)
{
    if (printf("%.*s", SLICE_ARGS(text)) >= 0 && fflush(stdout) == 0)
        return EXIT_SUCCESS;
    fprintf(stderr, "idemproxy: cannot write the output: %s\n", strerror(errno));
    return EXIT_FAILURE;
}

/* Only the prefix shapes the SQL, so it takes no database to ask for it. */
static bool add_schema(struct store_settings store, struct buffer *sql, struct error *error)
{
    store.url = store.url ? store.url : "postgres://";
    return store_schema(&store, sql, error);
}

/* The commands that only tell something about a configuration. */
static int describe(const struct command_line *line, const struct config *config)
{
    struct buffer text = {};
    config_warnings(config, &text);
    fprintf(stderr, "%.*s", SLICE_ARGS(buffer_slice(&text)));
    text.size = 0;

    struct error error;
    bool described = true;
    if (line->command == COMMAND_CHECK)
        buffer_printf(&text, "%s: the configuration is ok\n",
                      line->sources.file ? line->sources.file : "idemproxy");
    else if (line->command == COMMAND_PRINT)
        config_print(config, &text);
    else if (!(described = add_schema(config->store, &text, &error)))
        fprintf(stderr, "idemproxy: %s\n", error.text);

    int status = described ? print(buffer_slice(&text)) : EXIT_FAILURE;
    buffer_free(&text);
    return status;
}

static int ask_daemon(const struct command_line *line)
{
    struct error error;
    if (command_run(&line->admin, &line->sources, &error))
        return EXIT_SUCCESS;
    fprintf(stderr, "idemproxy: %s\n", error.text);
    return EXIT_FAILURE;
}

static int report(const struct report_command *command)
{
    struct error error;
    struct buffer text = {};
    int status = EXIT_FAILURE;
    if (report_command_run(command, &text, &error))
        status = print(buffer_slice(&text));
    else
        fprintf(stderr, "idemproxy: %s\n", error.text);
    buffer_free(&text);
    return status;
}

int main(int count, char **arguments)
{
    struct error error;
    struct command_line line;
    if (!command_line_parse(&line, count, arguments, &error)) {
        fprintf(stderr, "idemproxy: %s\nTry 'idemproxy -h'.\n", error.text);
        return EXIT_USAGE;
    }
    if (line.command == COMMAND_HELP)
        return print(slice_of(command_line_help));
    if (line.command == COMMAND_VERSION)
        return print(SLICE("idemproxy " IDEMPROXY_VERSION "\n"));
    if (line.command == COMMAND_ADMIN)
        return ask_daemon(&line);
    if (line.command == COMMAND_REPORT)
        return report(&line.report);

    struct config *config = config_load(&line.sources, &error);
    if (!config) {
        fprintf(stderr, "%s\n", error.text);
        return EXIT_FAILURE;
    }
    int status =
        line.command == COMMAND_SERVE ? daemon_run(&line.sources, config) : describe(&line, config);
    config_release(config);
    return status;
}
