#include "identity/json_token.h"

#include "base/text.h"

enum {
    EXPONENT_DIGITS = 18 /* what int64_t holds, with room to add a scale */
};

const char *json_input_prepare(struct slice document, char *space)
{
    memset(mempcpy(space, document.data, document.size), 0, JSON_PADDING);
    return space;
}

/* The code unit of the \uXXXX at `in`, or -1. */
static int32_t read_code_unit(const char *in)
{
    if (in[0] != '\\' || in[1] != 'u')
        return -1;
    /* Counted from 1, so that any other byte wraps around. */
    static const uint8_t values[256] = {
        ['0'] = 1, 2,  3,  4,  5,  6,          7,  8,  9,  10, ['A'] = 11,
        12,        13, 14, 15, 16, ['a'] = 11, 12, 13, 14, 15, 16,
    };
    uint32_t unit = 0;
    for (size_t i = 2; i < 6; i++)
        unit |= (values[(uint8_t)in[i]] - 1U) << 4 * (5 - i);
    return unit > 0xffff ? -1 : (int32_t)unit;
}

static char *write_character(char *out, uint32_t code)
{
    if (code < 0x80) {
        if (code == '"' || code == '\\')
            *out++ = '\\';
        *out++ = (char)code;
        return out;
    }
    unsigned trailing = code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
    *out++ = (char)(0xff80U >> trailing | code >> 6 * trailing);
    while (trailing--)
        *out++ = (char)(0x80 | (code >> 6 * trailing & 0x3f));
    return out;
}

static struct json_cursor read_unicode_escape(struct json_cursor at)
{
    int32_t unit = read_code_unit(at.in);
    if (unit < 0)
        return json_fail(at.in);
    if (unit < 0xd800 || unit > 0xdfff)
        return (struct json_cursor){at.in + 6, write_character(at.out, (uint32_t)unit)};

    int32_t low = unit < 0xdc00 ? read_code_unit(at.in + 6) : -1;
    if (low >= 0xdc00 && low <= 0xdfff) {
        int32_t code = 0x10000 + ((unit - 0xd800) << 10) + (low - 0xdc00);
        return (struct json_cursor){at.in + 12, write_character(at.out, (uint32_t)code)};
    }
    for (size_t i = 0; i < 6; i++) /* half a pair is no character, and stays an escape */
        *at.out++ = ascii_lower(*at.in++);
    return at;
}

struct json_cursor json_read_escape(struct json_cursor at)
{
    static const uint8_t meanings[256] = {
        ['"'] = '"',  ['\\'] = '\\', ['/'] = '/',  ['b'] = '\b',
        ['f'] = '\f', ['n'] = '\n',  ['r'] = '\r', ['t'] = '\t',
    };
    do {
        uint8_t meaning = meanings[(uint8_t)at.in[1]];
        at = meaning ? (struct json_cursor){at.in + 2, write_character(at.out, meaning)}
                     : read_unicode_escape(at);
    } while (at.out && *at.in == '\\');
    return at;
}

static char *write_exponent(char *out, int64_t exponent)
{
    if (exponent) {
        uint64_t magnitude = (uint64_t)(exponent < 0 ? -exponent : exponent);
        *out++ = 'e';
        *out = '-';
        out += exponent < 0;
        if (magnitude < 10) {
            *out++ = (char)('0' + magnitude);
        } else {
            char space[TEXT_NUMBER_SIZE];
            struct slice digits = text_number(magnitude, space);
            out = mempcpy(out, digits.data, digits.size);
        }
    }
    *out++ = ';';
    return out;
}

struct json_cursor json_read_exponent(struct json_cursor at, int64_t scale)
{
    if (ascii_lower(*at.in) != 'e')
        return (struct json_cursor){at.in, write_exponent(at.out, scale)};

    bool negative = *++at.in == '-';
    at.in += negative || *at.in == '+';
    if (!ascii_is_digit(*at.in))
        return json_fail(at.in);
    while (*at.in == '0')
        at.in++;
    struct slice digits = {at.in, 0};
    for (; ascii_is_digit(*at.in); at.in++)
        digits.size++;

    int64_t exponent = 0;
    if (digits.size <= EXPONENT_DIGITS) {
        slice_to_number(digits, &exponent);
        scale += negative ? -exponent : exponent;
    } else { /* too long to add to: both terms are kept */
        *at.out++ = negative ? '/' : '*';
        at.out = (char *)memmove(at.out, digits.data, digits.size) + digits.size;
    }
    return (struct json_cursor){at.in, write_exponent(at.out, scale)};
}
