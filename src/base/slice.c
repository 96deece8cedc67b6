#include "base/slice.h"

#include <stdckdint.h>

struct slice slice_cut(struct slice *rest, char separator)
{
    const char *found = rest->size ? memchr(rest->data, separator, rest->size) : nullptr;
    struct slice before = found ? slice_first(*rest, (size_t)(found - rest->data)) : *rest;
    *rest = slice_after(*rest, before.size + (found != nullptr));
    return before;
}

bool slice_next_item(struct slice *list, struct slice *item)
{
    while (list->size) {
        *item = slice_trim(slice_cut(list, ','));
        if (item->size)
            return true;
    }
    return false;
}

bool slice_matches(struct slice text, struct slice pattern)
{
    size_t at = 0, next = 0;
    size_t after_star = 0, star_end = 0; /* where to go back to when the last star needs more */

    while (at < text.size) {
        if (next < pattern.size && pattern.data[next] == '*') {
            after_star = ++next;
            if (next == pattern.size)
                return true;
            star_end = at;
        } else if (next < pattern.size &&
                   ascii_lower(pattern.data[next]) == ascii_lower(text.data[at])) {
            next++;
            at++;
        } else if (after_star) {
            next = after_star;
            at = ++star_end;
        } else {
            return false;
        }
    }
    while (next < pattern.size && pattern.data[next] == '*')
        next++;
    return next == pattern.size;
}

bool slice_to_number(struct slice digits, int64_t *number)
{
    int64_t value = 0;
    for (size_t i = 0; i < digits.size; i++) {
        int digit = digits.data[i] - '0';
        if (digit < 0 || digit > 9 || ckd_mul(&value, value, 10) || ckd_add(&value, value, digit))
            return false;
    }
    *number = value;
    return digits.size > 0;
}
