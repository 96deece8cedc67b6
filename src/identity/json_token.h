/* Turns one JSON string or number into its canonical spelling. It is
 * inline because the JSON reader spends its time here. */
#pragma once

#include "base/arena.h"

#include <endian.h>
#ifdef __SSE2__
#include <emmintrin.h>
#endif

enum {
    JSON_CHUNK = 16,
    JSON_STRIDE = 2 * JSON_CHUNK,
    JSON_PADDING = 4 * JSON_STRIDE
};

/* Copies the document to `space`, followed by JSON_PADDING NULs, so that no read needs a bounds
 * check. */
const char *json_input_prepare(struct slice document, char *space);

/* Tokens move a stride at a time, and so write past their end. After an error, `out` is null and
 * `in` says where. */
struct json_cursor {
    const char *in;
    char *out;
};

static inline struct json_cursor json_fail(const char *in)
{
    return (struct json_cursor){in, nullptr};
}

typedef uint8_t json_chunk __attribute__((vector_size(JSON_CHUNK)));
typedef int8_t json_flags __attribute__((vector_size(JSON_CHUNK)));

static inline json_chunk json_load(const char *in)
{
    json_chunk chunk;
    memcpy(&chunk, in, sizeof chunk);
    return chunk;
}

/* A bit for each flag, the first one lowest. */
static inline unsigned json_bits(json_flags flags)
{
#ifdef __SSE2__
    return (unsigned)_mm_movemask_epi8((__m128i)flags);
#else
    const uint64_t gather = 0x0002040810204081, top_bits = 0x8080808080808080;
    uint64_t halves[2];
    memcpy(halves, &flags, sizeof halves);
    return (unsigned)((le64toh(halves[0]) & top_bits) * gather >> 56 |
                      (le64toh(halves[1]) & top_bits) * gather >> 56 << 8);
#endif
}

static inline const char *json_skip_space(const char *in)
{
    while (__builtin_expect((uint8_t)*in <= ' ', 0)) {
        if (*in != ' ' && *in != '\n' && *in != '\t' && *in != '\r')
            break;
        in++;
        if (*in == ' ')
            in += __builtin_ctz(~json_bits(json_load(in) == ' '));
    }
    return in;
}

/* Without a branch on which one it is, since data flips between true and false at random. */
static inline struct json_cursor json_read_literal(struct json_cursor at)
{
    static const char endings[][5] = {"null", "true", "alse"};
    size_t is_true = *at.in == 't', is_false = *at.in == 'f';
    if (memcmp(at.in + is_false, endings[is_true + 2 * is_false], 4) != 0)
        return json_fail(at.in);
    *at.out = *at.in;
    return (struct json_cursor){at.in + 4 + is_false, at.out + 1};
}

/* From the backslash on. */
struct json_cursor json_read_escape(struct json_cursor at);

static inline json_flags json_stops_string(json_chunk chunk)
{
    /* Flipping one bit puts the quote just above the control characters. */
    return ((chunk ^ 2) <= ' ') | (chunk == '\\');
}

static inline json_flags json_stops_digits(json_chunk chunk)
{
    return chunk - '0' > 9;
}

/* Copies up to the next byte that `stops` flags. */
[[gnu::always_inline]] static inline struct json_cursor
json_copy_run(struct json_cursor at, json_flags (*stops)(json_chunk chunk))
{
    for (;; at = (struct json_cursor){at.in + JSON_CHUNK, at.out + JSON_CHUNK}) {
        json_chunk chunk = json_load(at.in);
        memcpy(at.out, &chunk, sizeof chunk);
        unsigned bits = json_bits(stops(chunk));
        if (bits) {
            size_t size = (size_t)__builtin_ctz(bits);
            return (struct json_cursor){at.in + size, at.out + size};
        }
    }
}

/* From after the opening quote; copies the closing one. */
static inline struct json_cursor json_read_string(struct json_cursor at)
{
    for (;;) {
        at = json_copy_run(at, json_stops_string);
        if (__builtin_expect(*at.in == '"', 1))
            return (struct json_cursor){at.in + 1, at.out + 1};
        at = *at.in == '\\' ? json_read_escape(at) : json_fail(at.in);
        if (!at.out)
            return at;
    }
}

/* Ends the number whose significant digits were just written: reads its exponent, if any, and
 * writes that plus `scale`. */
struct json_cursor json_read_exponent(struct json_cursor at, int64_t scale);

[[gnu::always_inline]] static inline struct json_cursor json_read_number(struct json_cursor at)
{
    char *start = at.out;
    if (*at.in == '-')
        *at.out++ = *at.in++;
    const char *digits = at.out;
    if (*at.in == '0')
        at.in++;
    else if (ascii_is_digit(*at.in))
        at = json_copy_run(at, json_stops_digits);
    else
        return json_fail(at.in);

    int64_t scale = 0;
    if (*at.in == '.') {
        const char *fraction = ++at.in;
        if (!ascii_is_digit(*at.in))
            return json_fail(at.in);
        while (at.out == digits && *at.in == '0')
            at.in++;
        at = json_copy_run(at, json_stops_digits);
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
