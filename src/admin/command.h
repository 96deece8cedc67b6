/* `idemproxy keys` and `idemproxy reload`: the commands that a running daemon carries out. */
#pragma once

#include "config/config.h"

enum {
    COMMAND_MAX_OPTIONS = 128
};

/* Starts zeroed, and borrows the program's arguments. */
struct admin_command {
    const char *words[3]; /* such as "keys", "show" and an id */
    size_t word_count;
    struct {
        const char *name, *value;
    } options[COMMAND_MAX_OPTIONS];
    size_t option_count;
};

bool command_add_word(struct admin_command *command, const char *word, struct error *error);

/* `value` is null for an option that takes none. */
bool command_add_option(struct admin_command *command, const char *name, const char *value,
                        struct error *error);

/* The first such option's value, "" if it takes none, or null. */
const char *command_option(const struct admin_command *command, const char *name);

/* Whether it has `-` for an id, and so takes its records from standard input. */
bool command_is_bulk(const struct admin_command *command);

/* Whether the words and options go together. No words and no options do. */
bool command_check(const struct admin_command *command, struct error *error);

/* Finds the daemon, has it carry out a checked command, and prints what it says. */
bool command_run(const struct admin_command *command, const struct config_sources *sources,
                 struct error *error);
