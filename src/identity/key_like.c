#include "identity/key_like.h"

#include "identity/selector.h"

enum {
    MOST_NAMES = 4,
    LONGEST_NAME = 64
};

/* Not X-Request-Id and its like, which most clients and gateways make afresh for each attempt. */
static bool looks_like_key(struct slice name)
{
    static const struct slice patterns[] = {
        SLICE_INIT("*idempoten*"),       SLICE_INIT("*idem-key"),
        SLICE_INIT("*dedup*"),           SLICE_INIT("*de-dup*"),
        SLICE_INIT("*client-token"),     SLICE_INIT("*request-key"),
        SLICE_INIT("paypal-request-id"), SLICE_INIT("repeatability-request-id")};
    if (slice_matches(name, SLICE("idempotency-attempt*"))) /* from another idemproxy */
        return false;
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (slice_matches(name, patterns[i]))
            return true;
    return false;
}

static bool is_named(const struct selectors *key, struct slice name)
{
    for (size_t i = 0; i < key->count; i++)
        if (key->items[i].kind == SELECTOR_HEADER && selector_matches_header(&key->items[i], name))
            return true;
    return false;
}

struct slice key_like_headers(const struct selectors *key, const struct headers *headers,
                              struct arena *arena)
{
    struct buffer list = {};
    for (size_t i = 0, count = 0; i < headers->count && count < MOST_NAMES; i++) {
        const struct header *line = &headers->lines[i];
        if (line->is_implied || line->name.size > LONGEST_NAME)
            continue;
        char spelling[LONGEST_NAME];
        struct slice name = {spelling, line->name.size};
        for (size_t j = 0; j < name.size; j++)
            spelling[j] = selector_hyphen(ascii_lower(line->name.data[j]));
        if (looks_like_key(name) && !is_named(key, name))
            buffer_printf(&list, "%sheader:%.*s", count++ ? ", " : "", SLICE_ARGS(name));
    }
    return arena_take(arena, &list);
}
