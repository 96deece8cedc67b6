/* Turns one JSON string or number into its canonical spelling. Private to the JSON reader, and
 * inline because the reader spends its time here. */
#pragma once

#include "base/slice.h"

#include <endian.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    JSON_CHUNK = 16
};

/* The input ends in a NUL. Tokens move a chunk at a time, so a chunk of room follows both the
 * input and the output. After an error, `out` is NULL and `in` says where. */
struct json_cursor {
    const char *in;
    char *out;
};

static inline struct json_cursor json_fail(const char *in)
{
    return (struct json_cursor){in, NULL};
}

typedef uint8_t json_chunk __attribute__((vector_size(JSON_CHUNK)));
typedef int8_t json_flags __attribute__((vector_size(JSON_CHUNK)));

static inline json_chunk json_load(const char *in)
{
    json_chunk chunk;
    memcpy(&chunk, in, sizeof chunk);
    return chunk;
}

/* The position of the first flag that is set, or JSON_CHUNK. */
static inline size_t json_first(json_flags flags)
{
#ifdef __SSE2__
    return (size_t)__builtin_ctz((unsigned)_mm_movemask_epi8((__m128i)flags) | 1U << JSON_CHUNK);
#else
    uint64_t halves[2];
    memcpy(halves, &flags, sizeof halves);
    for (size_t i = 0; i < 2; i++)
        if (halves[i])
            return 8 * i + (size_t)__builtin_ctzll(le64toh(halves[i])) / 8;
    return JSON_CHUNK;
#endif
}

static inline bool json_is_digit(char c)
{
    return c >= '0' && c <= '9';
}

static inline const char *json_skip_space(const char *in)
{
    while (__builtin_expect((uint8_t)*in <= ' ', 0)) {
        if (*in != ' ' && *in != '\n' && *in != '\t' && *in != '\r')
            break;
        if ((uint8_t) * ++in <= ' ')
            in += json_first(json_load(in) != ' ');
    }
    return in;
}

/* From the backslash on. */
struct json_cursor json_read_escape(struct json_cursor at);

/* From after the opening quote; copies the closing one. */
static inline struct json_cursor json_read_string(struct json_cursor at)
{
    for (;;) {
        json_chunk chunk = json_load(at.in);
        memcpy(at.out, &chunk, sizeof chunk);
        size_t plain = json_first((chunk == '"') | (chunk == '\\') | (chunk < ' '));
        if (plain == JSON_CHUNK) {
            at = (struct json_cursor){at.in + JSON_CHUNK, at.out + JSON_CHUNK};
            continue;
        }
        at = (struct json_cursor){at.in + plain, at.out + plain};
        if (__builtin_expect(*at.in == '"', 1))
            return (struct json_cursor){at.in + 1, at.out + 1};
        at = *at.in == '\\' ? json_read_escape(at) : json_fail(at.in);
        if (!at.out)
            return at;
    }
}

static inline struct json_cursor json_copy_digits(struct json_cursor at)
{
    size_t count;
    do {
        json_chunk chunk = json_load(at.in);
        memcpy(at.out, &chunk, sizeof chunk);
        count = json_first(chunk - '0' > 9);
        at = (struct json_cursor){at.in + count, at.out + count};
    } while (count == JSON_CHUNK);
    return at;
}

/* Ends the number whose significant digits were just written: reads its exponent, if any, and
 * writes that plus `scale`. */
struct json_cursor json_read_exponent(struct json_cursor at, int64_t scale);

static inline struct json_cursor json_read_number(struct json_cursor at)
{
    char *start = at.out;
    if (*at.in == '-')
        *at.out++ = *at.in++;
    const char *digits = at.out;
    if (*at.in == '0')
        at.in++;
    else if (json_is_digit(*at.in))
        at = json_copy_digits(at);
    else
        return json_fail(at.in);

    int64_t scale = 0;
    if (*at.in == '.') {
        const char *fraction = ++at.in;
        if (!json_is_digit(*at.in))
            return json_fail(at.in);
        while (at.out == digits && *at.in == '0')
            at.in++;
        at = json_copy_digits(at);
        scale = fraction - at.in;
    }

    if (at.out == digits) { /* zero has neither sign nor exponent */
        at = json_read_exponent(at, 0);
        return at.out ? (struct json_cursor){at.in, mempcpy(start, "0;", 2)} : at;
    }
    for (; at.out[-1] == '0'; at.out--)
        scale++;
    if (scale || ascii_lower(*at.in) == 'e')
        return json_read_exponent(at, scale);
    *at.out++ = ';';
    return at;
}
