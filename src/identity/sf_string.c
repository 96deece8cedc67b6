#include "identity/sf_string.h"

#define DIGITS "0123456789"
#define LOWER "abcdefghijklmnopqrstuvwxyz"
#define LETTERS LOWER "ABCDEFGHIJKLMNOPQRSTUVWXYZ"

static bool take_one(struct slice *rest, const char *set)
{
    if (!rest->size || !rest->data[0] || !strchr(set, rest->data[0]))
        return false;
    *rest = slice_after(*rest, 1);
    return true;
}

static size_t take_all(struct slice *rest, const char *set)
{
    size_t count = 0;
    while (take_one(rest, set))
        count++;
    return count;
}

static bool is_printable(char c)
{
    return c >= ' ' && c <= '~';
}

/* From after the opening quote. Returns what is wrong, or null. */
static const char *take_string(struct slice *rest)
{
    while (rest->size) {
        char c = rest->data[0];
        *rest = slice_after(*rest, 1);
        if (c == '"')
            return nullptr;
        if (!is_printable(c))
            return "a quoted string may hold only printable ASCII";
        if (c == '\\' && !take_one(rest, "\"\\"))
            return "in a quoted string, a backslash may precede only a quote or a backslash";
    }
    return "the closing quote is missing";
}

static bool take_display_string(struct slice *rest)
{
    while (rest->size && is_printable(rest->data[0])) {
        char c = rest->data[0];
        *rest = slice_after(*rest, 1);
        if (c == '"')
            return true;
        for (int digits = c == '%' ? 2 : 0; digits; digits--)
            if (!take_one(rest, DIGITS "abcdef"))
                return false;
    }
    return false;
}

static bool take_number(struct slice *rest, bool may_have_fraction)
{
    take_one(rest, "-");
    size_t whole = take_all(rest, DIGITS);
    if (!may_have_fraction || !take_one(rest, "."))
        return whole >= 1 && whole <= 15;
    size_t fraction = take_all(rest, DIGITS);
    return whole >= 1 && whole <= 12 && fraction >= 1 && fraction <= 3;
}

static bool take_bare_item(struct slice *rest)
{
    if (take_one(rest, "\""))
        return !take_string(rest);
    if (take_one(rest, "%"))
        return take_one(rest, "\"") && take_display_string(rest);
    if (take_one(rest, "?"))
        return take_one(rest, "01");
    if (take_one(rest, ":")) {
        take_all(rest, LETTERS DIGITS "+/=");
        return take_one(rest, ":");
    }
    if (take_one(rest, LETTERS "*")) {
        take_all(rest, LETTERS DIGITS "!#$%&'*+-.^_`|~:/");
        return true;
    }
    return take_number(rest, !take_one(rest, "@"));
}

static bool are_parameters(struct slice rest)
{
    while (take_one(&rest, ";")) {
        take_all(&rest, " ");
        if (!take_one(&rest, LOWER "*"))
            return false;
        take_all(&rest, LOWER DIGITS "_-.*");
        if (take_one(&rest, "=") && !take_bare_item(&rest))
            return false;
    }
    return !rest.size;
}

static struct slice unescape(struct slice text, struct arena *arena)
{
    char *start = arena_alloc(arena, text.size), *out = start;
    for (size_t i = 0; i < text.size; i++) {
        i += text.data[i] == '\\';
        *out++ = text.data[i];
    }
    return (struct slice){start, (size_t)(out - start)};
}

bool sf_string_parse(struct slice value, struct slice *text, struct arena *arena,
                     struct error *error)
{
    if (!take_one(&value, "\""))
        return error_set(error, "the opening quote is missing");
    struct slice rest = value;
    const char *fault = take_string(&rest);
    if (fault)
        return error_set(error, "%s", fault);
    if (!are_parameters(rest))
        return error_set(error, "only parameters, as in ;name=value, may follow the closing quote");
    *text = slice_first(value, value.size - rest.size - 1);
    if (memchr(text->data, '\\', text->size))
        *text = unescape(*text, arena);
    return true;
}
