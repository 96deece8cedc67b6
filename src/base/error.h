/* The error convention: a function that can fail takes a `struct error *` last, and returns false
 * or NULL with a sentence for the user in it. */
#pragma once

#include <stdbool.h>

struct error {
    char text[512];
};

/* Always returns false, for `return error_set(...)`. The arguments may include error->text. */
__attribute__((format(printf, 2, 3))) bool error_set(struct error *error, const char *format, ...);
