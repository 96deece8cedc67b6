/* Numbers and bytes as text, and back. */
#pragma once

#include "base/buffer.h"

enum {
    TEXT_NUMBER_SIZE = 21
};

/* Decimal, somewhere within `space`, and followed by a NUL. */
struct slice text_number(uint64_t number, char space[TEXT_NUMBER_SIZE]);

/* Writes 2 * size lower-case digits to `hex`, without a NUL, and returns them. */
struct slice text_hex(const uint8_t *bytes, size_t size, char *hex);

/* False unless `hex` is exactly 2 * size digits. */
bool text_unhex(struct slice hex, uint8_t *bytes, size_t size);

/* Appends a quoted JSON string. A byte that is not part of valid UTF-8 becomes \u00XX. */
void text_add_json_string(struct buffer *out, struct slice text);

/* The length of the valid UTF-8 character that `text` starts with, or 0. */
size_t text_utf8_length(struct slice text);
