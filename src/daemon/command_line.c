#include "daemon/command_line.h"

#include <getopt.h>
#include <unistd.h>

const char command_line_help[] =
    "idemproxy: a reverse proxy that makes an HTTP service safe to retry\n"
    "\n"
    "Usage:\n"
    "  idemproxy [-c FILE] [--listen ADDR] [--upstream URL] [--store URL] [--observe]\n"
    "  idemproxy -t | -T [-c FILE]\n"
    "  idemproxy schema [-c FILE]     print the SQL for the PostgreSQL store\n"
    "  idemproxy report [--json] [FILE]...\n"
    "                       find duplicates in access logs, and suggest settings\n"
    "\n"
    "Commands for a running daemon, which -c FILE or --socket PATH finds:\n"
    "  idemproxy reload\n"
    "  idemproxy keys list [--json] [--state running|done|in_doubt|unknown] [--status 5xx]\n"
    "                      [--since 15m] [--path PATTERN] [--request-id R] [--attempt A]\n"
    "  idemproxy keys show [--json] ID\n"
    "  idemproxy keys show [--json] --key KEY --path PATH [--method M] [--header H]...\n"
    "                      [--user U]...\n"
    "  idemproxy keys release [--force] ID\n"
    "                       it did not run: let a retry through\n"
    "  idemproxy keys resolve [--force] ID --status N [--body-file F] [--header H]...\n"
    "                       it ran: replay this answer\n"
    "  idemproxy keys erase ID\n"
    "                       remove its answer: retries get 410\n"
    "  The last three take --reason TEXT for the log, and --attempt A to act only on that\n"
    "  attempt. With - for ID, they act on each line that `keys list --json` pipes in.\n"
    "\n"
    "Options:\n"
    "  -c, --config FILE    the configuration file\n"
    "      --listen ADDR    where to accept requests (default 127.0.0.1:8080)\n"
    "      --upstream URL   the service to guard, such as http://127.0.0.1:3000\n"
    "      --store URL      where records are kept (default: an SQLite file)\n"
    "      --observe        refuse and replay nothing; log what would have happened\n"
    "  -t, --check          check the configuration\n"
    "  -T, --print          print the whole configuration, with secrets hidden\n"
    "  -V, --version        print the version\n"
    "  -h, --help           print this help\n"
    "\n"
    "Flags override IDEMPROXY_<SECTION>_<KEY> variables, which override the file.\n"
    "See idemproxy(8) and idemproxy.ini(5).\n";

enum {
    FLAG_WORD = 1, /* what getopt calls an argument that is no option */
    FLAG_LISTEN = 256,
    FLAG_UPSTREAM,
    FLAG_STORE,
    FLAG_OBSERVE,
    FLAG_ADMIN
};

/* The "-" takes words in order wherever they stand; the ":" leaves the messages to us. */
static const char short_flags[] = "-:c:tTVh";
static const struct option long_flags[] = {
    {"config", required_argument, nullptr, 'c'},
    {"listen", required_argument, nullptr, FLAG_LISTEN},
    {"upstream", required_argument, nullptr, FLAG_UPSTREAM},
    {"store", required_argument, nullptr, FLAG_STORE},
    {"observe", no_argument, nullptr, FLAG_OBSERVE},
    {"check", no_argument, nullptr, 't'},
    {"print", no_argument, nullptr, 'T'},
    {"version", no_argument, nullptr, 'V'},
    {"help", no_argument, nullptr, 'h'},
    {"socket", required_argument, nullptr, FLAG_ADMIN},
    {"json", no_argument, nullptr, FLAG_ADMIN},
    {"force", no_argument, nullptr, FLAG_ADMIN},
    {"state", required_argument, nullptr, FLAG_ADMIN},
    {"key", required_argument, nullptr, FLAG_ADMIN},
    {"path", required_argument, nullptr, FLAG_ADMIN},
    {"method", required_argument, nullptr, FLAG_ADMIN},
    {"header", required_argument, nullptr, FLAG_ADMIN},
    {"user", required_argument, nullptr, FLAG_ADMIN},
    {"status", required_argument, nullptr, FLAG_ADMIN},
    {"since", required_argument, nullptr, FLAG_ADMIN},
    {"request-id", required_argument, nullptr, FLAG_ADMIN},
    {"attempt", required_argument, nullptr, FLAG_ADMIN},
    {"reason", required_argument, nullptr, FLAG_ADMIN},
    {"body-file", required_argument, nullptr, FLAG_ADMIN},
    {},
};

static bool set_once(const char **field, const char *flag, struct error *error)
{
    if (*field)
        return error_set(error, "%s is given twice", flag);
    *field = optarg;
    return *optarg || error_set(error, "%s needs a value", flag);
}

static bool set_command(struct command_line *line, enum command command, struct error *error)
{
    if (line->command != COMMAND_SERVE && line->command != command)
        return error_set(error, "give only one of -t, -T and a command");
    line->command = command;
    return true;
}

static bool take_word(struct command_line *line, char *word, struct error *error)
{
    if (line->command == COMMAND_REPORT) {
        line->report.files[line->report.file_count++] = word;
        return true;
    }
    if (line->admin.word_count || strcmp(word, "keys") == 0 || strcmp(word, "reload") == 0)
        return set_command(line, COMMAND_ADMIN, error) &&
               command_add_word(&line->admin, word, error);
    if (strcmp(word, "report") == 0)
        return set_command(line, COMMAND_REPORT, error);
    if (strcmp(word, "schema") == 0)
        return set_command(line, COMMAND_SCHEMA, error);
    if (slice_matches(slice_of(word), SLICE("*.ini")))
        return error_set(error, "unknown command \"%s\"; did you mean -c %s?", word, word);
    return error_set(error, "unknown command \"%s\"", word);
}

/* `argument` is the one in which getopt found `flag`. */
static bool take_flag(struct command_line *line, int flag, const char *argument,
                      struct error *error)
{
    switch (flag) {
    case FLAG_WORD:
        return take_word(line, optarg, error);
    case 'c':
        return set_once(&line->sources.file, "-c", error);
    case FLAG_LISTEN:
        return set_once(&line->sources.listen, "--listen", error);
    case FLAG_UPSTREAM:
        return set_once(&line->sources.upstream, "--upstream", error);
    case FLAG_STORE:
        return set_once(&line->sources.store, "--store", error);
    case FLAG_OBSERVE:
        line->sources.observe = true;
        return true;
    case 't':
        return set_command(line, COMMAND_CHECK, error);
    case 'T':
        return set_command(line, COMMAND_PRINT, error);
    case ':':
        return error_set(error, "%s needs a value", argument);
    default: /* what follows an = may be a secret */
        return error_set(error, "unknown option %.*s", (int)strcspn(argument, "="), argument);
    }
}

static bool check_report(struct command_line *line, struct error *error)
{
    const struct config_sources *sources = &line->sources;
    line->report.as_json = command_option(&line->admin, "json");
    if (line->admin.option_count > line->report.as_json || sources->file || sources->listen ||
        sources->upstream || sources->store)
        return error_set(error, "`report` takes only log files and --json");
    return true;
}

bool command_line_parse(struct command_line *line, int count, char **arguments, struct error *error)
{
    *line = (struct command_line){.sources.environment = environ};
    line->report.files = arguments + 1; /* each takes the place of an argument that has been read */
    for (;;) {
        const char *argument = arguments[optind];
        int index = 0, flag = getopt_long(count, arguments, short_flags, long_flags, &index);
        if (flag == -1)
            break;
        if (flag == 'h' || flag == 'V') {
            line->command = flag == 'h' ? COMMAND_HELP : COMMAND_VERSION;
            return true;
        }
        if (flag == FLAG_ADMIN
                ? !command_add_option(&line->admin, long_flags[index].name, optarg, error)
                : !take_flag(line, flag, argument, error))
            return false;
    }
    while (optind < count) /* after -- */
        if (!take_word(line, arguments[optind++], error))
            return false;
    if (line->command == COMMAND_REPORT)
        return check_report(line, error);
    line->sources.settings_only = line->command == COMMAND_SCHEMA;
    return command_check(&line->admin, error);
}
