/* The reader accepts what a plain recogniser accepts; spelling never counts, and values do. */
#include "fuzz.h"

#include "identity/json.h"

/* The recogniser works on text that ends in a NUL, and returns null for what is not JSON. */
static const char *skip_value(const char *at, int depth);

static const char *skip_space(const char *at)
{
    return at + strspn(at, " \t\r\n");
}

static const char *skip_digits(const char *at)
{
    size_t count = strspn(at, "0123456789");
    return count ? at + count : nullptr;
}

static const char *skip_number(const char *at)
{
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static const char *skip_string(const char *at)
{
    if (*at != '"')
        return nullptr;
    for (at++; *at != '"'; at++) {
        if ((uint8_t)*at < ' ')
            return nullptr;
        if (*at != '\\')
            continue;
        at++;
        if (*at == 'u' ? strspn(at + 1, "0123456789abcdefABCDEF") < 4 : !strspn(at, "\"\\/bfnrt"))
            return nullptr;
    }
    return at + 1;
}

static const char *skip_container(const char *at, char closing, int depth)
{
    if (*skip_space(at + 1) == closing)
        return skip_space(at + 1) + 1;
    do {
        if (closing == '}') {
            at = skip_string(skip_space(at + 1));
            if (!at || *skip_space(at) != ':')
                return nullptr;
            at = skip_space(at);
        }
        at = skip_value(at + 1, depth);
    } while (at && *at == ',');
    return at && *at == closing ? at + 1 : nullptr;
}

static const char *skip_value(const char *at, int depth)
{
    at = skip_space(at);
    if (*at == '{' || *at == '[')
        at = depth < JSON_DEPTH_LIMIT ? skip_container(at, *at == '{' ? '}' : ']', depth + 1)
                                      : nullptr;
    else if (strncmp(at, "true", 4) == 0 || strncmp(at, "null", 4) == 0)
        at += 4;
    else if (strncmp(at, "false", 5) == 0)
        at += 5;
    else
        at = *at == '"' ? skip_string(at) : skip_number(at);
    return at ? skip_space(at) : nullptr;
}

/* Empty if the document is refused. */
static struct slice canonical_of(struct slice document, struct json_probes probes,
                                 struct arena *arena)
{
    struct slice canonical = {};
    struct error error;
    json_read(document, probes, &canonical, arena, &error);
    return canonical;
}

/* Spaces every mark out, and escapes every letter in a string. */
static struct slice respell(struct slice valid, struct arena *arena)
{
    struct buffer out = {};
    bool in_string = false;
    for (size_t i = 0; i < valid.size; i++) {
        char c = valid.data[i];
        if (c == '\\') {
            size_t size = valid.data[i + 1] == 'u' ? 6 : 2;
            buffer_add(&out, (struct slice){valid.data + i, size});
            i += size - 1;
        } else if (in_string && c >= 'a' && c <= 'z') {
            buffer_printf(&out, "\\u%04X", (unsigned)c);
        } else if (!in_string && strchr("{}[]:,", c)) {
            buffer_add(&out, (struct slice){(char[]){'\n', c, ' '}, 3});
        } else {
            in_string ^= c == '"';
            buffer_add_byte(&out, c);
        }
    }
    return fuzz_keep(&out, arena);
}

static void check_pointers(struct slice document, struct slice canonical, struct arena *arena)
{
    static const char *const pointers[] = {"/a", "/a/b", "/0", "/1/a", "/a/0"};
    struct json_probe probes[5] = {};
    struct error error;
    for (size_t i = 0; i < 5; i++)
        REQUIRE(json_parse_pointer(slice_of(pointers[i]), &probes[i].steps, arena, &error));
    REQUIRE(slice_equal(canonical_of(document, (struct json_probes){probes, 5}, arena), canonical));

    for (size_t i = 0; i < 5; i++) {
        struct slice value = canonical_of(probes[i].value, (struct json_probes){}, arena), text;
        REQUIRE(!value.size == !probes[i].value.size);
        if (value.size && json_to_text(value, 40, &text, arena, &error) && value.data[0] != '"')
            REQUIRE(text.size == 41 ||
                    slice_equal(canonical_of(text, (struct json_probes){}, arena), value));
    }
}

static void fuzz(struct slice input, struct arena *arena)
{
    const struct json_probes none = {};
    struct slice canonical = canonical_of(input, none, arena);
    struct slice text = arena_copy(arena, input);
    text = slice_after(text, slice_starts_with(text, SLICE("\xef\xbb\xbf")) ? 3 : 0);
    REQUIRE((canonical.size > 0) == (skip_value(text.data, 0) == text.data + text.size));
    if (!canonical.size)
        return;
    REQUIRE(slice_equal(canonical_of(respell(text, arena), none, arena), canonical));
    check_pointers(text, canonical, arena);

    /* Repeats are read by their layout. */
    struct slice twice = fuzz_join(text, SLICE(","), text, arena);
    struct slice list =
        fuzz_join(fuzz_join(SLICE("["), twice, SLICE(","), arena), text, SLICE("]"), arena);
    struct slice elements = fuzz_join(canonical, canonical, canonical, arena);
    struct slice read = canonical_of(list, none, arena); /* empty if that is too deep */
    REQUIRE(!read.size || slice_equal(read, fuzz_join(SLICE("["), elements, SLICE("]"), arena)));

    /* Dropping a member gives the document without it, wherever the member stood. */
    struct error error;
    struct json_probe drop = {.drop = true};
    REQUIRE(json_parse_pointer(SLICE("/x"), &drop.steps, arena, &error));
    struct slice with = fuzz_join(SLICE("{\"z\":1,\"x\":[2],\"y\":"), text, SLICE("}"), arena);
    struct slice without = fuzz_join(SLICE("{\"y\":"), text, SLICE(",\"z\":1}"), arena);
    REQUIRE(slice_equal(canonical_of(with, (struct json_probes){&drop, 1}, arena),
                        canonical_of(without, none, arena)));

    /* Every digit counts, except in the exponent of a zero. */
    char *seven = memrchr(text.data, '7', text.size);
    if (seven && !strstr(text.data, "0e") && !strstr(text.data, "0E")) {
        *seven = '8';
        REQUIRE(!slice_equal(canonical_of(text, none, arena), canonical));
    }
}
