/* `keys release -` and its like: one command for each line of standard input. */
#pragma once

#include "admin/command.h"

/* `target` has the command line's options, and `body` its --body-file. Reports each line, and fails
 * at the end if any did. */
bool command_run_bulk(const struct admin_command *command, const char *socket_path,
                      struct slice target, struct slice body, struct error *error);
