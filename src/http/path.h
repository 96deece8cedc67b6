#pragma once

#include "base/arena.h"

/* One spelling for all those that servers read alike: each byte is escaped, in upper case, only if
 * it must be, and dot segments and repeated or trailing slashes are removed. %2F and %3B stay.
 * Returns `path` itself when it is already in that form. */
struct slice path_normalize(struct slice path, struct arena *arena);
