/* The settings that would cure what a route's lines show. */
#pragma once

#include "base/arena.h"
#include "report/tally.h"

struct suggestion {
    const char *setting;
    struct slice value;
    const char *reason;
    const char *risk;
    bool is_example; /* only the operator knows the right value */
};

struct suggestions {
    struct slice section; /* as between the brackets */
    struct suggestion items[5];
    size_t count;
};

/* For a route of a finished tally. */
struct suggestions suggest(const struct route_tally *route, struct arena *arena);

/* What holds for all suggestions, since a log does not show the configuration. */
extern const char suggest_caution[];
