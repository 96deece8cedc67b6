/* Headers whose names suggest an idempotency key. */
#pragma once

#include "identity/identity.h"

/* The first few that `key` does not name, as in `header:x-dedupe-id, header:x-b`; or nothing. */
struct slice key_like_headers(const struct selectors *key, const struct headers *headers,
                              struct arena *arena);
