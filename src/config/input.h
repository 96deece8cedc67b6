/* Text as people type and save it. */
#pragma once

#include "base/buffer.h"
#include "base/error.h"

#include <stdio.h>

/* Reads until the end, or until there is more than `limit`, and closes the file. Fails with errno
 * set, also for the null of an fopen() that failed. */
bool input_read_all(FILE *file, size_t limit, struct buffer *bytes);

struct slice input_skip_byte_order_marks(struct slice text);

/* Reads a UTF-8 file of up to 16 MiB, less its byte order mark. The error names the file. */
bool input_read_file(const char *path, struct buffer *text, struct error *error);

/* Takes the next line off `text`, whichever way lines end. */
struct slice input_next_line(struct slice *text);

/* Without white space of any kind at either end. */
struct slice input_trim(struct slice text);

/* Without white space and line ends around it, and then without a pair of quotes. */
struct slice input_unquote(struct slice text);

/* Fails on a control character, or one that cannot be seen, such as a no-break space. */
bool input_check_visible(struct slice text, struct error *error);

/* Whether `text` is not empty and holds only ASCII letters, digits and `others`. */
bool input_is_word(struct slice text, const char *others);

enum {
    MAX_SECTION_NAME = 100
};

bool input_is_section_name(struct slice name);

/* Finds the known name that a mistyped one is nearest to. Start with only `given` set. */
struct nearest {
    struct slice given;
    struct slice name; /* borrowed from nearest_offer() */
    size_t distance;   /* in edits, whatever the case */
};

/* Up to this distance, one name was plainly meant as the other. */
enum {
    TYPO_DISTANCE = 2
};

/* Returns true if `name` is the nearest so far. */
bool nearest_offer(struct nearest *nearest, struct slice name);

/* Whether the nearest name is near enough to suggest: the longer it is, the more edits may lead to
 * it. */
bool nearest_is_near(const struct nearest *nearest);
