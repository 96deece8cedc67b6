/* The error convention: a function that can fail takes a `struct error *` last, and returns false
 * or null with a sentence for the user in it. */
#pragma once

struct error {
    char text[512];
};

/* Always returns false, for `return error_set(...)`. The arguments may include error->text. */
[[gnu::format(printf, 2, 3)]] bool error_set(struct error *error, const char *format, ...);
