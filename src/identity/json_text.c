/* Between plain text and canonical JSON: pointers on the way in, keys on the way out. */
#include "identity/json.h"

static bool parse_step(struct slice text, struct slice *step, struct arena *arena)
{
    char *start = arena_alloc(arena, 2 * text.size), *out = start;
    for (size_t i = 0; i < text.size; i++) {
        char c = text.data[i];
        if (c == '~') {
            if (++i == text.size || (text.data[i] != '0' && text.data[i] != '1'))
                return false;
            c = text.data[i] == '0' ? '~' : '/';
        }
        if (c == '"' || c == '\\')
            *out++ = '\\';
        *out++ = c;
    }
    *step = (struct slice){start, (size_t)(out - start)};
    return true;
}

bool json_parse_pointer(struct slice pointer, struct slices *steps, struct arena *arena,
                        struct error *error)
{
    if (!slice_starts_with(pointer, SLICE("/")))
        return error_set(error, "a JSON pointer starts with a slash, as in json:/order/id");
    steps->count = 0;
    for (size_t i = 0; i < pointer.size; i++)
        steps->count += pointer.data[i] == '/';
    steps->items = arena_alloc(arena, steps->count * sizeof *steps->items);

    struct slice rest = slice_after(pointer, 1);
    for (size_t i = 0; i < steps->count; i++)
        if (!parse_step(slice_cut(&rest, '/'), &steps->items[i], arena))
            return error_set(error, "in a JSON pointer, write ~0 for a tilde and ~1 for a slash");
    return true;
}

static bool string_to_text(struct slice string, struct slice *text, struct arena *arena,
                           struct error *error)
{
    char *start = arena_alloc(arena, string.size), *out = start;
    for (size_t i = 1; i + 1 < string.size; i++) {
        if (string.data[i] == '\\' && string.data[++i] == 'u')
            return error_set(error, "it holds half of a surrogate pair");
        *out++ = string.data[i];
    }
    *text = (struct slice){start, (size_t)(out - start)};
    return true;
}

static struct slice number_to_text(struct slice number, size_t limit, struct arena *arena)
{
    bool negative = number.data[0] == '-';
    struct slice rest = slice_after(slice_first(number, number.size - 1), negative);
    struct slice digits = slice_cut(&rest, 'e');
    bool fractional = slice_starts_with(rest, SLICE("-"));
    int64_t shift = 0;
    slice_to_number(slice_after(rest, fractional), &shift);
    if (memchr(digits.data, '*', digits.size) || memchr(digits.data, '/', digits.size))
        shift = INT64_MAX / 2;

    /* Places count from the first significant digit; the decimal point precedes place `point`. */
    int64_t count = (int64_t)digits.size, point = count + (fractional ? -shift : shift);
    char *start = arena_alloc(arena, limit + 2), *out = start;
    if (negative)
        *out++ = '-';
    for (int64_t place = point > 0 ? 0 : point - 1;
         (place < count || place < point) && (size_t)(out - start) <= limit; place++) {
        if (place == point)
            *out++ = '.';
        *out++ = (char)(place >= 0 && place < count ? digits.data[place] : '0');
    }
    return slice_first((struct slice){start, (size_t)(out - start)}, limit + 1);
}

bool json_to_text(struct slice canonical, size_t limit, struct slice *text, struct arena *arena,
                  struct error *error)
{
    if (canonical.data[0] == '"')
        return string_to_text(canonical, text, arena, error);
    if (canonical.data[canonical.size - 1] != ';')
        return error_set(error, "it is neither a string nor a number");
    *text = number_to_text(canonical, limit, arena);
    return true;
}
