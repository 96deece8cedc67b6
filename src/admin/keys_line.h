/* One line of bulk input: a JSON object as `keys list --json` prints it, perhaps with an answer. */
#pragma once

#include "base/arena.h"
#include "base/error.h"

/* What the line lacks has null for `data`. */
struct keys_line {
    struct slice id, attempt;
    struct slice status;
    struct slices headers; /* each as "Name: value" */
    struct slice body;
    bool is_only_listed; /* it tells of a recorded answer, whose body a listing leaves out */
};

/* Reads status, headers and body only `with_response`. The line lives in `text` and the arena. */
bool keys_line_read(struct keys_line *line, struct slice text, bool with_response,
                    struct arena *arena, struct error *error);
