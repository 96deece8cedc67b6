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

/* If *text starts with a percent sign and two hexadecimal digits, takes them off and gives the byte
 * that they stand for. Otherwise it changes nothing. */
bool text_take_escape(struct slice *text, uint8_t *byte);

/* Decodes into `out`, which has room for text.size bytes, and returns what it wrote. A percent sign
 * that starts no escape stands for itself, and sets *stray unless that is null. */
struct slice text_percent_decode(struct slice text, bool plus_is_space, char *out, bool *stray);

/* Writes the byte's escape, and returns the end of its three bytes. */
char *text_write_escape(char *out, uint8_t byte);

/* Appends `text`, with all but letters, digits and -._~ escaped. */
void text_add_percent_encoded(struct buffer *out, struct slice text);

/* Appends a quoted JSON string. A byte that is not part of valid UTF-8 becomes \u00XX. */
void text_add_json_string(struct buffer *out, struct slice text);

/* The length of the valid UTF-8 character that `text` starts with, or 0. */
size_t text_utf8_length(struct slice text);
