#pragma once

#include "admin/command.h"
#include "report/command.h"

enum command {
    COMMAND_SERVE,
    COMMAND_CHECK,
    COMMAND_PRINT,
    COMMAND_SCHEMA,
    COMMAND_REPORT,
    COMMAND_ADMIN,
    COMMAND_VERSION,
    COMMAND_HELP
};

struct command_line {
    enum command command;
    struct config_sources sources; /* borrows from the arguments and the environment */
    struct admin_command admin;
    struct report_command report;
};

extern const char command_line_help[];

bool command_line_parse(struct command_line *line, int count, char **arguments,
                        struct error *error);
