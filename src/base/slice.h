/* Borrowed bytes, not terminated by NUL. A zeroed slice is empty. Case folding is ASCII only. */
#pragma once

#include <stddef.h>
#include <stdint.h>
#include <string.h>

struct slice {
    const char *data;
    size_t size;
};

struct slices {
    struct slice *items;
    size_t count;
};

/* clang-format off */
#define SLICE_INIT(literal) {"" literal, sizeof(literal) - 1}
/* clang-format on */
#define SLICE(literal) ((struct slice)SLICE_INIT(literal))
/* For printf's "%.*s". */
#define SLICE_ARGS(slice) (int)(slice).size, (slice).size ? (slice).data : ""

static inline struct slice slice_of(const char *text)
{
    return (struct slice){text, strlen(text)};
}

/* The first `size` bytes, or all if there are fewer. */
static inline struct slice slice_first(struct slice slice, size_t size)
{
    return (struct slice){slice.data, size < slice.size ? size : slice.size};
}

/* What follows the first `size` bytes, which must exist. */
static inline struct slice slice_after(struct slice slice, size_t size)
{
    return size ? (struct slice){slice.data + size, slice.size - size} : slice;
}

static inline bool slice_equal(struct slice a, struct slice b)
{
    return a.size == b.size && (!a.size || memcmp(a.data, b.data, a.size) == 0);
}

/* For sorting: the shorter first, then by bytes. */
static inline int slice_compare(struct slice a, struct slice b)
{
    if (a.size != b.size)
        return a.size < b.size ? -1 : 1;
    return a.size ? memcmp(a.data, b.data, a.size) : 0;
}

static inline bool slice_starts_with(struct slice slice, struct slice prefix)
{
    return slice_equal(slice_first(slice, prefix.size), prefix);
}

static inline bool ascii_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline bool ascii_is_blank(char c)
{
    return c == ' ' || c == '\t';
}

static inline char ascii_lower(char c)
{
    return (char)(c >= 'A' && c <= 'Z' ? c + ('a' - 'A') : c);
}

static inline char ascii_upper(char c)
{
    return (char)(c >= 'a' && c <= 'z' ? c - ('a' - 'A') : c);
}

static inline bool slice_equal_nocase(struct slice a, struct slice b)
{
    if (a.size != b.size)
        return false;
    for (size_t i = 0; i < a.size; i++)
        if (ascii_lower(a.data[i]) != ascii_lower(b.data[i]))
            return false;
    return true;
}

/* Without leading and trailing spaces and tabs. */
static inline struct slice slice_trim(struct slice slice)
{
    while (slice.size && ascii_is_blank(slice.data[0]))
        slice = slice_after(slice, 1);
    while (slice.size && ascii_is_blank(slice.data[slice.size - 1]))
        slice.size--;
    return slice;
}

/* Returns what precedes the first `separator`, or everything, and leaves what follows in *rest. */
struct slice slice_cut(struct slice *rest, char separator);

/* Takes the next trimmed, non-empty item off a comma-separated list. */
bool slice_next_item(struct slice *list, struct slice *item);

/* Case-insensitive; `*` in the pattern matches any run of bytes. */
bool slice_matches(struct slice text, struct slice pattern);

/* Decimal digits only; false if there are none or the number exceeds INT64_MAX. */
bool slice_to_number(struct slice digits, int64_t *number);
