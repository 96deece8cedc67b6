/* One parsed selector. Lists for scope, caller and fingerprint are sorted and free of repeats, so
 * that the way a list is written does not change a hash. */
#pragma once

#include "identity/identity.h"

/* Each is also the tag of its values in a hash, and lists are sorted by it. Never change one. */
enum selector_kind {
    SELECTOR_HEADERS = 'a',
    SELECTOR_BODY = 'b',
    SELECTOR_COOKIE = 'c',
    SELECTOR_FORM = 'f',
    SELECTOR_HEADER = 'h',
    SELECTOR_JSON = 'j',
    SELECTOR_METHOD = 'm',
    SELECTOR_HOST = 'o',
    SELECTOR_PATH = 'p',
    SELECTOR_PARAMETER = 'q',
    SELECTOR_REQUEST = 'r',
    SELECTOR_TLS_CLIENT = 't',
    SELECTOR_QUERY = 'u',
    SELECTOR_USER = 'w'
};

struct selector {
    enum selector_kind kind;
    bool joins_next;     /* it is the left side of a plus */
    struct slice text;   /* as configured, for messages */
    struct slice name;   /* what follows the colon; for a header, in lower case */
    struct slices steps; /* of a JSON pointer */
};

static inline bool selector_matches_header(const struct selector *selector, struct slice name)
{
    /* Most pairs of pattern and name differ at one end. */
    struct slice pattern = selector->name;
    char first = pattern.data[0], last = pattern.data[pattern.size - 1];
    return name.size && (last == '*' || last == ascii_lower(name.data[name.size - 1])) &&
           (first == '*' || first == ascii_lower(name.data[0])) && slice_matches(name, pattern);
}

/* CGI and its heirs give the application X_Api_Key as X-Api-Key, so it is a credential too. */
static inline char selector_hyphen(char c)
{
    return (char)(c == '_' ? '-' : c);
}

/* Whether two callers of one endpoint could differ in it. */
static inline bool selector_distinguishes_callers(const struct selector *selector)
{
    return selector->kind != SELECTOR_HOST && selector->kind != SELECTOR_METHOD &&
           selector->kind != SELECTOR_PATH;
}

/* As users write it, with the colon if a name follows. */
struct slice selector_word(enum selector_kind kind);

bool selectors_have(const struct selectors *selectors, enum selector_kind kind);

/* Whether two sorted lists select the same, however they were written. */
bool selectors_equal(const struct selectors *a, const struct selectors *b);
