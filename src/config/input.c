#include "config/input.h"

#include "base/memory.h"
#include "base/text.h"

#include <ctype.h>
#include <errno.h>
#include <sys/param.h>

enum {
    MAX_FILE_SIZE = 16 * 1024 * 1024,
    READ_SIZE = 4096,
    MAX_NAME_SIZE = 64
};

bool input_read_all(FILE *file, size_t limit, struct buffer *bytes)
{
    if (!file)
        return false;
    while (!feof(file) && !ferror(file) && bytes->size <= limit) {
        char *room = buffer_reserve(bytes, READ_SIZE);
        bytes->size += fread(room, 1, READ_SIZE, file);
    }
    bool is_read = !ferror(file);
    int cause = errno;
    fclose(file);
    errno = cause;
    return is_read;
}

struct slice input_skip_byte_order_marks(struct slice text)
{
    const struct slice mark = SLICE("\xef\xbb\xbf");
    while (slice_starts_with(text, mark))
        text = slice_after(text, mark.size);
    return text;
}

bool input_read_file(const char *path, struct buffer *text, struct error *error)
{
    if (!input_read_all(fopen(path, "re"), MAX_FILE_SIZE, text))
        return error_set(error, "%s: cannot read it: %s", path, strerror(errno));
    if (text->size > MAX_FILE_SIZE)
        return error_set(error, "%s: is over 16 MiB", path);
    if (text->size && memchr(text->data, '\0', text->size))
        return error_set(error, "%s: holds NUL bytes, as UTF-16 does; save it as UTF-8", path);
    buffer_drop(text, text->size - input_skip_byte_order_marks(buffer_slice(text)).size);
    return true;
}

struct slice input_next_line(struct slice *text)
{
    size_t size = 0;
    while (size < text->size && text->data[size] != '\r' && text->data[size] != '\n')
        size++;
    struct slice line = slice_first(*text, size);
    *text = slice_after(*text, size);
    *text = slice_after(*text, slice_starts_with(*text, SLICE("\r\n")) ? 2 : text->size > 0);
    return line;
}

struct slice input_trim(struct slice text)
{
    while (text.size && isspace((uint8_t)text.data[0]))
        text = slice_after(text, 1);
    while (text.size && isspace((uint8_t)text.data[text.size - 1]))
        text.size--;
    return text;
}

struct slice input_unquote(struct slice text)
{
    text = input_trim(text);
    if (text.size < 2 || (text.data[0] != '"' && text.data[0] != '\''))
        return text;
    bool closes_at_end =
        memchr(text.data + 1, text.data[0], text.size - 1) == text.data + text.size - 1;
    return closes_at_end ? (struct slice){text.data + 1, text.size - 2} : text;
}

bool input_check_visible(struct slice text, struct error *error)
{
    static const struct {
        struct slice bytes;
        const char *name;
    } invisibles[] = {
        {SLICE_INIT("\xc2\xa0"), "a no-break space"},
        {SLICE_INIT("\xe2\x80\x8b"), "a zero-width space"},
        {SLICE_INIT("\xef\xbb\xbf"), "a byte order mark"},
        {SLICE_INIT("\xe2\x80\x9c"), "a curly quote"},
        {SLICE_INIT("\xe2\x80\x98"), "a curly quote"},
    };

    for (size_t length; text.size; text = slice_after(text, length)) {
        if (!(length = text_utf8_length(text)))
            return error_set(error, "holds a byte that is not UTF-8");
        if (iscntrl((uint8_t)text.data[0]) && text.data[0] != '\t')
            return error_set(error, "holds a control character");
        for (size_t i = 0; length > 1 && i < COUNT_OF(invisibles); i++)
            if (slice_starts_with(text, invisibles[i].bytes))
                return error_set(error, "holds %s; type it again", invisibles[i].name);
    }
    return true;
}

bool input_is_word(struct slice text, const char *others)
{
    for (size_t i = 0; i < text.size; i++)
        if (!isalnum((uint8_t)text.data[i]) && !strchr(others, text.data[i]))
            return false;
    return text.size > 0;
}

bool input_is_section_name(struct slice name)
{
    return input_is_word(name, "_-.") && name.size <= MAX_SECTION_NAME;
}

/* Levenshtein's, one row at a time. */
static size_t edit_distance(struct slice a, struct slice b)
{
    a = slice_first(a, MAX_NAME_SIZE);
    b = slice_first(b, MAX_NAME_SIZE);
    size_t row[MAX_NAME_SIZE + 1];
    for (size_t j = 0; j <= b.size; j++)
        row[j] = j;
    for (size_t i = 0; i < a.size; i++) {
        size_t diagonal = row[0]++;
        for (size_t j = 0; j < b.size; j++) {
            size_t replaced = diagonal + (ascii_lower(a.data[i]) != ascii_lower(b.data[j]));
            diagonal = row[j + 1];
            row[j + 1] = MIN(replaced, MIN(row[j], diagonal) + 1);
        }
    }
    return row[b.size];
}

bool nearest_offer(struct nearest *nearest, struct slice name)
{
    size_t distance = edit_distance(nearest->given, name);
    if (nearest->name.data && distance >= nearest->distance)
        return false;
    nearest->name = name;
    nearest->distance = distance;
    return true;
}

bool nearest_is_near(const struct nearest *nearest)
{
    return nearest->name.data && nearest->distance <= (nearest->name.size + 2) / 3;
}
