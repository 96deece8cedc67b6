#pragma once

#include "base/arena.h"
#include "base/error.h"

/* Reads a header's value as an RFC 9651 string, checking and dropping any parameters. `text`
 * borrows from the value or the arena. */
bool sf_string_parse(struct slice value, struct slice *text, struct arena *arena,
                     struct error *error);
