#include "identity/suggestion.h"

#include "http/headers.h"
#include "identity/known_names.h"

/* Leaves the name. False unless the selector is a header's or a cookie's. */
static bool take_kind(struct slice *selector, enum name_kind *kind)
{
    struct slice word = slice_cut(selector, ':');
    *kind = slice_equal(word, SLICE("cookie")) ? NAME_COOKIE : NAME_HEADER;
    return *kind == NAME_COOKIE || slice_equal(word, SLICE("header"));
}

bool suggestion_is_plain(struct slice selector)
{
    enum name_kind kind;
    if (!take_kind(&selector, &kind) || selector.size >= LONGEST_SHOWN_NAME ||
        !http_is_token(selector))
        return false;
    for (size_t i = 0; i < selector.size; i++)
        if (strchr("*#'+", selector.data[i]))
            return false;
    return true;
}

bool suggestion_looks_like_credential(struct slice selector)
{
    enum name_kind kind;
    if (!take_kind(&selector, &kind))
        return false;
    enum name_class class = known_name_class(kind, selector);
    return class != NAME_UNKNOWN && class != NAME_IGNORED;
}

bool suggestion_may_ignore(struct slice selector)
{
    enum name_kind kind;
    return suggestion_is_plain(selector) && take_kind(&selector, &kind) &&
           known_name_class(kind, selector) == NAME_UNKNOWN;
}
