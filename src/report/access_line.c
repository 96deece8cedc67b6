#include "report/access_line.h"

#include "base/memory.h"
#include "identity/json.h"
#include "identity/json_scanner.h"

enum {
    MOST_WRAPPINGS = 2
};

static const struct {
    struct slice name;
    size_t offset;
} fields[] = {
    {SLICE_INIT("time"), offsetof(struct access_line, time)},
    {SLICE_INIT("message"), offsetof(struct access_line, message)},
    {SLICE_INIT("outcome"), offsetof(struct access_line, outcome)},
    {SLICE_INIT("would"), offsetof(struct access_line, would)},
    {SLICE_INIT("code"), offsetof(struct access_line, code)},
    {SLICE_INIT("id"), offsetof(struct access_line, id)},
    {SLICE_INIT("route"), offsetof(struct access_line, route)},
    {SLICE_INIT("method"), offsetof(struct access_line, method)},
    {SLICE_INIT("path"), offsetof(struct access_line, path)},
    {SLICE_INIT("differs"), offsetof(struct access_line, differs)},
    {SLICE_INIT("key_like"), offsetof(struct access_line, key_like)},
    {SLICE_INIT("cause"), offsetof(struct access_line, cause)},
    {SLICE_INIT("auth"), offsetof(struct access_line, auth)},
    {SLICE_INIT("unguarded_method"), offsetof(struct access_line, unguarded_method)},
    {SLICE_INIT("log"), offsetof(struct access_line, wrapped)},
    {SLICE_INIT("MESSAGE"), offsetof(struct access_line, wrapped)},
};

static struct slice *find_field(struct access_line *line, struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (name.size == fields[i].name.size && name.data[0] == fields[i].name.data[0] &&
            slice_equal(name, fields[i].name))
            return (struct slice *)(void *)((char *)line + fields[i].offset);
    return nullptr;
}

/* From after the opening quote. */
static bool read_string(struct json_scanner *scanner, struct slice *text)
{
    struct slice canonical;
    if (!json_scan_string(scanner, &canonical))
        return false;
    *text = (struct slice){canonical.data + 1, canonical.size - 2};
    struct error unused; /* half a surrogate pair stays an escape */
    if (memchr(text->data, '\\', text->size))
        json_to_text(canonical, 0, text, scanner->arena, &unused);
    return true;
}

/* Any other value comes as it is spelled, unchecked: a log shipper may add whatever it likes. */
static bool read_value(struct json_scanner *scanner, struct slice *text)
{
    if (json_scan_mark(scanner, '"'))
        return read_string(scanner, text);
    const char *start = scanner->at.in;
    for (size_t depth = 0; depth || (*scanner->at.in != ',' && *scanner->at.in != '}');) {
        char c = *scanner->at.in++;
        if (!c || (c == '"' && !read_string(scanner, text)) || (c == ']' && !depth))
            return false;
        depth += c == '{' || c == '[';
        depth -= c == '}' || c == ']';
    }
    *text = slice_trim((struct slice){start, (size_t)(scanner->at.in - start)});
    return true;
}

static bool read_object(struct slice text, struct access_line *line, struct arena *arena)
{
    const char *brace = text.size ? memchr(text.data, '{', text.size) : nullptr;
    if (!brace)
        return false;
    text = slice_after(text, (size_t)(brace + 1 - text.data));
    struct json_scanner scanner = json_scanner_of(text, arena);
    *line = (struct access_line){};
    do {
        struct slice name, value;
        if (!json_scan_mark(&scanner, '"') || !read_string(&scanner, &name) ||
            !json_scan_mark(&scanner, ':') || !read_value(&scanner, &value))
            return false;
        struct slice *field = find_field(line, name);
        if (field)
            *field = value;
    } while (json_scan_mark(&scanner, ','));
    return json_scan_mark(&scanner, '}');
}

bool access_line_read(struct slice text, struct access_line *line, struct arena *arena)
{
    for (int depth = 0; depth <= MOST_WRAPPINGS && read_object(text, line, arena); depth++) {
        if (line->outcome.size && slice_equal(line->message, SLICE("request")))
            return true;
        text = line->wrapped;
    }
    return false;
}

bool access_line_is_text(struct slice text)
{
    static const struct slice start = SLICE_INIT(" info request outcome=");
    return text.size && memmem(text.data, text.size, start.data, start.size);
}
