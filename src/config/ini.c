/* The configuration file: `[section]`, `key = value` or `key: value`, and comments. */
#include "config/document.h"
#include "config/input.h"
#include "config/value.h"

#include <ctype.h>

enum {
    MAX_LINE_SIZE = 64 * 1024,
    MAX_SECTIONS = 10000
};

struct reader {
    struct document *document;
    const char *path;
    int line;
    size_t section_count;
    struct section *section;
    bool after_comma; /* the last setting ended in one */
};

static const char *reader_place(const struct reader *reader)
{
    return document_printf(reader->document, "%s:%d", reader->path, reader->line);
}

static bool starts_comment(struct slice text)
{
    return text.size && (text.data[0] == ';' || text.data[0] == '#');
}

static struct slice before_comment(struct slice text)
{
    for (size_t i = 0; i < text.size; i++) {
        if (i && !isblank((uint8_t)text.data[i - 1]))
            continue;
        if (starts_comment(slice_after(text, i)))
            return slice_trim(slice_first(text, i));
        if (text.data[i] == '"' || text.data[i] == '\'') {
            const char *closing = memchr(text.data + i + 1, text.data[i], text.size - i - 1);
            i = closing ? (size_t)(closing - text.data) : i;
        }
    }
    return text;
}

static bool find_kind(struct slice name, enum section_kind *kind, struct error *error)
{
    struct nearest nearest = {.given = name};
    for (enum section_kind known = 0; known < SECTION_KINDS; known++)
        if (nearest_offer(&nearest, slice_of(section_specs[known].name)))
            *kind = known;
    if (!nearest_is_near(&nearest))
        return error_set(error, "unknown section [%.*s]", SLICE_ARGS(slice_first(name, 60)));
    return nearest.distance == 0 || error_set(error, "unknown section [%.*s]; did you mean [%.*s]?",
                                              SLICE_ARGS(name), SLICE_ARGS(nearest.name));
}

static bool check_section_name(enum section_kind kind, struct slice name, struct error *error)
{
    if (!name.size)
        return kind != SECTION_ROUTE || error_set(error, "a route needs a name: [route NAME]");
    if (kind != SECTION_ROUTE && kind != SECTION_UPSTREAM)
        return error_set(error, "[%s] takes no name", section_specs[kind].name);
    if (!input_is_section_name(name))
        return error_set(error, "a section's name is up to %d letters, digits, '_', '-' and '.'",
                         MAX_SECTION_NAME);
    if (kind == SECTION_ROUTE && slice_equal_nocase(name, SLICE("default")))
        return error_set(error, "the route name \"default\" is for requests that match no route; "
                                "[idempotency] holds their settings");
    return true;
}

/* `line` follows the opening bracket. */
static bool open_section(struct reader *reader, struct slice line, struct error *error)
{
    if (!memchr(line.data, ']', line.size))
        return error_set(error, "the section's name lacks its ']'");
    struct slice title = slice_trim(slice_cut(&line, ']'));
    if (before_comment(slice_trim(line)).size)
        return error_set(error, "only a comment may follow the section's name");

    size_t size = 0;
    while (size < title.size && !isblank((uint8_t)title.data[size]))
        size++;
    struct slice name = input_unquote(slice_after(title, size));
    enum section_kind kind = SECTION_SERVER;
    if (!input_check_visible(title, error) || !find_kind(slice_first(title, size), &kind, error) ||
        !check_section_name(kind, name, error))
        return false;
    if (++reader->section_count > MAX_SECTIONS)
        return error_set(error, "there are more than %d sections", MAX_SECTIONS);

    struct section *section = document_find_section(reader->document, kind, name);
    if (section && name.size)
        return error_set(error, "[%.*s] is repeated; the first is at %s", SLICE_ARGS(title),
                         section->place);
    if (!section)
        section = document_add_section(reader->document, kind, name, nullptr);
    section->place = reader_place(reader);
    reader->section = section;
    reader->after_comma = false;
    return true;
}

static bool fail_unknown_key(enum section_kind kind, struct slice name, struct error *error)
{
    const char *section = section_specs[kind].name;
    for (enum section_kind other = 0; other < SECTION_KINDS; other++)
        if (option_find(other, name))
            return error_set(error, "unknown key \"%.*s\" in [%s]; it belongs in [%s]",
                             SLICE_ARGS(name), section, section_specs[other].name);

    struct nearest nearest = {.given = name};
    const struct option_spec *option;
    for (size_t i = 0; (option = option_at(kind, i)); i++)
        nearest_offer(&nearest, slice_of(option->name));
    if (!nearest_is_near(&nearest))
        return error_set(error, "unknown key \"%.*s\" in [%s]", SLICE_ARGS(slice_first(name, 60)),
                         section);
    return error_set(error, "unknown key \"%.*s\" in [%s]; did you mean \"%.*s\"?",
                     SLICE_ARGS(slice_first(name, 60)), section, SLICE_ARGS(nearest.name));
}

static bool add_setting(struct reader *reader, struct slice name, struct slice text,
                        struct error *error)
{
    text = before_comment(text);
    if (!input_check_visible(name, error) || !input_check_visible(text, error))
        return error_set(error, "the line %s", error->text);
    if (!reader->section)
        return error_set(error, "\"%.*s\" stands before any [section]", SLICE_ARGS(name));
    const struct option_spec *option = option_find(reader->section->kind, name);
    if (!option)
        return fail_unknown_key(reader->section->kind, name, error);
    const struct setting *earlier = section_setting(reader->section, option->name);
    if (earlier)
        return error_set(error, "\"%s\" is repeated; the first is at %s", option->name,
                         earlier->origin.place);
    if (text.size && strchr("\"'", text.data[0]) &&
        !memchr(text.data + 1, text.data[0], text.size - 1))
        return error_set(error, "%s: the quote is not closed", option->name);

    reader->after_comma = slice_matches(text, SLICE("*,"));
    document_set(reader->document, reader->section, option, input_unquote(text),
                 (struct origin){SOURCE_FILE, reader_place(reader)});
    return true;
}

/* Takes the key and its '=' or ':' off the line. The key is the whole line if that has neither. */
static struct slice cut_key(struct slice *line)
{
    struct slice rest = *line, before_equals = slice_cut(&rest, '=');
    struct slice key = slice_cut(&before_equals, ':');
    *line = slice_after(*line, key.size + (key.size < line->size));
    return key;
}

static bool places_socket(struct reader *reader, struct slice line)
{
    if (slice_starts_with(line, SLICE("["))) {
        struct slice title = slice_trim(slice_after(slice_cut(&line, ']'), 1));
        reader->section = nullptr;
        return slice_equal_nocase(title, SLICE("server")) ||
               slice_equal_nocase(title, SLICE("admin"));
    }
    struct slice key = input_trim(cut_key(&line));
    if (reader->section && reader->section->kind == SECTION_SERVER)
        return slice_equal_nocase(key, SLICE("listen")) ||
               slice_equal_nocase(key, SLICE("tls_listen"));
    return reader->section && slice_equal_nocase(key, SLICE("socket"));
}

static bool read_line(struct reader *reader, struct slice line, struct error *error)
{
    if (reader->document->socket_only && !places_socket(reader, line))
        return true;
    if (line.size > MAX_LINE_SIZE)
        return error_set(error, "the line is over 64 KiB");
    if (!line.size || starts_comment(line))
        return true;
    if (line.data[0] == '[')
        return open_section(reader, slice_after(line, 1), error);

    struct slice value = line, key = cut_key(&value);
    if (key.size == line.size)
        return error_set(error, "expected `key = value`, `[section]` or a comment");
    return add_setting(reader, input_trim(key), input_trim(value), error);
}

static bool read_lines(struct reader *reader, struct slice text, struct error *error)
{
    for (reader->line = 1; text.size; reader->line++)
        if (!read_line(reader, input_trim(input_next_line(&text)), error))
            return error_set(error, "%s:%d: %s%s", reader->path, reader->line, error->text,
                             reader->after_comma ? " (a list must stand on one line)" : "");
    return true;
}

/* dirname() is out of reach in C23 with musl before 1.2.5, whose headers then conflict. */
static const char *directory_of(struct document *document, const char *path)
{
    const char *slash = strrchr(path, '/');
    int size = slash ? (int)(slash - path) : 0;
    return slash ? document_printf(document, "%.*s", size ? size : 1, path) : ".";
}

bool document_read_file(struct document *document, const char *path, struct error *error)
{
    const char *absolute = value_absolute_path(document, nullptr, slice_of(path));
    document->file_directory = directory_of(document, absolute);

    struct buffer text = {};
    struct reader reader = {.document = document, .path = path};
    bool read =
        input_read_file(path, &text, error) && read_lines(&reader, buffer_slice(&text), error);
    buffer_free(&text);
    return read;
}
