#include "base/log.h"

#include "base/clock.h"
#include "base/log_writer.h"
#include "base/text.h"

#include <stdatomic.h>
#include <stdio.h>
#include <unistd.h>

static const struct slice level_names[] = {SLICE_INIT("error"), SLICE_INIT("warn"),
                                           SLICE_INIT("info"), SLICE_INIT("debug")};

static _Atomic enum log_level threshold = LOG_LEVEL_INFO;
static atomic_bool as_json;

void log_configure(enum log_level level, enum log_format format)
{
    threshold = level;
    as_json = format == LOG_FORMAT_JSON || (format == LOG_FORMAT_AUTO && !isatty(STDERR_FILENO));
}

/* Quotes whatever could pass for another field or line, or drive a terminal. */
static void add_text(struct buffer *line, struct slice text, bool is_message)
{
    for (size_t i = 0; i < text.size; i++) {
        uint8_t byte = (uint8_t)text.data[i];
        if (byte < ' ' || byte > '~' || (!is_message && (byte == ' ' || byte == '"'))) {
            text_add_json_string(line, text);
            return;
        }
    }
    buffer_add(line, text);
}

static void add_field(struct buffer *line, const struct log_field *field, bool json)
{
    buffer_add(line, json ? SLICE(",\"") : SLICE(" "));
    buffer_add(line, field->name);
    buffer_add(line, json ? SLICE("\":") : SLICE("="));
    if (json && !field->is_number)
        text_add_json_string(line, field->value);
    else
        add_text(line, field->value, false);
}

static void write_line(enum log_level level, struct slice message, const struct log_field *fields,
                       size_t count)
{
    bool json = as_json;
    char time[CLOCK_TEXT_SIZE];
    struct buffer line = {};

    buffer_add(&line, json ? SLICE("{\"time\":\"") : SLICE(""));
    buffer_add(&line, slice_of(clock_format(clock_wall_ms(), time)));
    buffer_add(&line, json ? SLICE("\",\"level\":\"") : SLICE(" "));
    buffer_add(&line, level_names[level]);
    buffer_add(&line, json ? SLICE("\",\"message\":") : SLICE(" "));
    if (json)
        text_add_json_string(&line, message);
    else
        add_text(&line, message, true);
    for (size_t i = 0; i < count; i++)
        if (fields[i].value.size)
            add_field(&line, &fields[i], json);
    buffer_add(&line, json ? SLICE("}\n") : SLICE("\n"));

    log_writer_add(buffer_slice(&line),
                   level < LOG_LEVEL_INFO || (level == LOG_LEVEL_INFO && !count));
    buffer_free(&line);
}

void log_fields(struct slice message, const struct log_field *fields, size_t count)
{
    write_line(LOG_LEVEL_INFO, message, fields, count);
}

void log_audit(struct slice message, const struct log_field *fields, size_t count)
{
    write_line(LOG_LEVEL_WARN, message, fields, count);
}

void log_at(enum log_level level, const char *format, ...)
{
    if (level > threshold)
        return;
    char message[1024];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    write_line(level, slice_of(message), nullptr, 0);
}
