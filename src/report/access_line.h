/* Finds an access line within a line of some log, and reads the fields that a report needs. */
#pragma once

#include "base/arena.h"

/* A field that the line lacks is empty. Any may hold a client's text. */
struct access_line {
    struct slice time, message, outcome, would, code, id, route, method, path;
    struct slice differs, key_like, cause, auth, unguarded_method;
    struct slice wrapped; /* the whole line, in Docker's or journald's own JSON */
};

/* False unless `text` holds a JSON access line, after any prefix. The fields live in the arena. */
bool access_line_read(struct slice text, struct access_line *line, struct arena *arena);

/* Whether it is an access line in the format `text`, which has the fields but is not read. */
bool access_line_is_text(struct slice text);
