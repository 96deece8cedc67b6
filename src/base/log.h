/* Lines on standard error, from any thread. Never pass a key, credential, query or body. */
#pragma once

#include "base/slice.h"

enum log_level {
    LOG_LEVEL_ERROR,
    LOG_LEVEL_WARN,
    LOG_LEVEL_INFO,
    LOG_LEVEL_DEBUG
};

enum log_format {
    LOG_FORMAT_AUTO, /* text on a terminal, else JSON */
    LOG_FORMAT_TEXT,
    LOG_FORMAT_JSON
};

struct log_field {
    struct slice name, value;
    bool is_number; /* written without quotes */
};

void log_configure(enum log_level level, enum log_format format);

/* From here on a thread of its own writes the lines, and drops those it has no room for, so a
 * blocked standard error stalls nobody. Before, each line is written at once. */
void log_start(void);

/* Waits, a second at most, for the lines so far to be written. */
void log_flush(void);

/* Writes a line at level info, whatever the configured level. Empty fields are left out. */
void log_fields(struct slice message, const struct log_field *fields, size_t count);

/* The same at level warn, and access lines cannot crowd it out. */
void log_audit(struct slice message, const struct log_field *fields, size_t count);

[[gnu::format(printf, 2, 3)]] void log_at(enum log_level level, const char *format, ...);

#define log_error(...) log_at(LOG_LEVEL_ERROR, __VA_ARGS__)
#define log_warn(...) log_at(LOG_LEVEL_WARN, __VA_ARGS__)
#define log_info(...) log_at(LOG_LEVEL_INFO, __VA_ARGS__)
#define log_debug(...) log_at(LOG_LEVEL_DEBUG, __VA_ARGS__)
