/* `idemproxy report`: what access lines say about duplicates, refusals and gaps in the guard. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

struct report_command {
    char **files; /* none stands for standard input */
    size_t file_count;
    bool as_json;
};

bool report_command_run(const struct report_command *command, struct buffer *out,
                        struct error *error);
