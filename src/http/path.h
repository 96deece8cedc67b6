#pragma once

#include "base/arena.h"

/* Decodes the escapes of unreserved characters, upper-cases the others, escapes bytes beyond ASCII,
 * and removes dot segments and repeated or trailing slashes. Returns `path` itself when it is
 * already in that form. */
struct slice path_normalize(struct slice path, struct arena *arena);
