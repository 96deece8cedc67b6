/* Finds the first route for a host and path, in a tree of their segments. The time follows the
 * path's length, and hardly the number of routes. */
#pragma once

#include "base/slice.h"

#define ROUTER_NONE SIZE_MAX

struct router;

struct router *router_new(void);
void router_free(struct router *router);

/* Borrows both patterns. `host` is a name, `*.name`, or empty for any; `path` is normalised. */
void router_add(struct router *router, struct slice host, struct slice path, size_t route);

/* The lowest route that matches, or ROUTER_NONE. A pattern may stand for `host` or `path`, and
 * then matches only patterns that are as wide. */
size_t router_find(const struct router *router, struct slice host, struct slice path);

/* Whether lower routes, alone or together, take every request that these patterns match. */
bool router_shadows(const struct router *router, struct slice host, struct slice path,
                    size_t route);
