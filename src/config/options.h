/* Every option, declared once. Parsing, -T, reload notices and the manual all come from here. */
#pragma once

#include "base/slice.h"

enum section_kind {
    SECTION_SERVER,
    SECTION_UPSTREAM,
    SECTION_STORE,
    SECTION_IDEMPOTENCY,
    SECTION_ADMIN,
    SECTION_LOG,
    SECTION_ROUTE, /* last: the only kind that must have a name */
    SECTION_KINDS
};

/* What changing an option means, beyond "the next request uses it". */
enum reload_effect {
    RELOAD_NEEDS_RESTART = 1,
    RELOAD_HIDES_KEYS = 2,
    RELOAD_MAY_MISMATCH = 4
};

struct option_spec {
    const char *name;
    const struct value_type *type;
    /* In struct upstream_settings, struct route or struct config, by section. With a size of 0
     * there is no field, and the loader asks for the text. */
    size_t offset, size;
    const char *initial;      /* the default, as a user would write it */
    const char *initial_help; /* for the manual, where the default depends on something else */
    bool expands_default;     /* in this list, the word `default` stands for `initial` */
    int64_t min, max;
    const char *word; /* stands for `word_value`, which is outside the bounds */
    int64_t word_value;
    const char *choices; /* comma-separated, in the order of their values */
    int use;             /* a selector list's enum selector_use */
    unsigned reload;     /* enum reload_effect */
    const char *help;    /* Markdown */
};

struct section_spec {
    const char *name;
    const struct option_spec *options;
    size_t count;
};

extern const struct section_spec section_specs[SECTION_KINDS];

/* The options that may stand in a section, then null. A route has [idempotency]'s after its own. */
const struct option_spec *option_at(enum section_kind kind, size_t index);

/* In any case; null if there is none. */
const struct option_spec *option_find(enum section_kind kind, struct slice name);
