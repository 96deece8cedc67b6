#pragma once

#include "base/arena.h"

/* Gives each byte one spelling, escaped or not, but for / and ; whose escapes mean something else.
 * Removes dot segments and repeated or trailing slashes. Returns `path` itself when it is already
 * in that form. */
struct slice path_normalize(struct slice path, struct arena *arena);
