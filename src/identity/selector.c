#include "identity/selector.h"

#include "base/memory.h"
#include "identity/json.h"

static const struct spelling {
    struct slice word; /* ends in a colon if a name follows */
    enum selector_kind kind;
} spellings[] = {
    {SLICE_INIT("header:"), SELECTOR_HEADER}, {SLICE_INIT("query:"), SELECTOR_PARAMETER},
    {SLICE_INIT("cookie:"), SELECTOR_COOKIE}, {SLICE_INIT("form:"), SELECTOR_FORM},
    {SLICE_INIT("json:"), SELECTOR_JSON},     {SLICE_INIT("headers"), SELECTOR_HEADERS},
    {SLICE_INIT("host"), SELECTOR_HOST},      {SLICE_INIT("method"), SELECTOR_METHOD},
    {SLICE_INIT("path"), SELECTOR_PATH},      {SLICE_INIT("query"), SELECTOR_QUERY},
    {SLICE_INIT("body"), SELECTOR_BODY},      {SLICE_INIT("tls:client"), SELECTOR_TLS_CLIENT},
    {SLICE_INIT("user"), SELECTOR_USER},
};

static const char *const choices[] = {
    [SELECT_KEY] = "",
    [SELECT_SCOPE] = "endpoint, global, ",
    [SELECT_CALLER] = "none, headers, ",
    [SELECT_FINGERPRINT] = "request, none, ",
};

struct parser {
    enum selector_use use;
    struct selector *items;
    size_t count;
    bool endpoint, global;
    struct arena *arena;
};

/* Such a list keeps its order, and its names as they are spelled. */
static bool joins_values(enum selector_use use)
{
    return use == SELECT_KEY || use == SELECT_USER;
}

static bool takes_name(const struct spelling *spelling)
{
    return spelling->word.data[spelling->word.size - 1] == ':';
}

static const struct spelling *find_spelling(struct slice text)
{
    for (const struct spelling *each = spellings; each < spellings + COUNT_OF(spellings); each++)
        if (slice_equal_nocase(takes_name(each) ? slice_first(text, each->word.size) : text,
                               each->word))
            return each;
    return nullptr;
}

/* Takes one side of `a + b` off `rest`, and tells whether another follows. A plus sign belongs to
 * a name, as in json:/a+b, unless a space or a selector stands beside it. */
static bool cut_side(struct slice *rest, struct slice *side)
{
    for (size_t i = 0; i < rest->size; i++) {
        if (rest->data[i] != '+')
            continue;
        struct slice before = slice_first(*rest, i), after = slice_after(*rest, i + 1);
        struct slice remainder = after, next = slice_trim(slice_cut(&remainder, '+'));
        if (slice_trim(before).size < before.size || slice_trim(after).size < after.size ||
            find_spelling(next)) {
            *side = slice_trim(before);
            *rest = slice_trim(after);
            return true;
        }
    }
    *side = *rest;
    return false;
}

static bool holds_any(struct slice text, const char *bytes)
{
    for (size_t i = 0; i < text.size; i++)
        if (text.data[i] && strchr(bytes, text.data[i]))
            return true;
    return false;
}

/* A name that can never match is refused: as a caller, it would make everybody the same one. */
static bool parse_name(const struct parser *parser, struct selector *selector, struct error *error)
{
    struct slice name = selector->name;
    if (selector->kind != SELECTOR_HEADER && parser->use != SELECT_CALLER_IGNORED &&
        holds_any(name, "*"))
        return error_set(error, "* is a wildcard only in a header's name; write this one in full");
    if (selector->kind == SELECTOR_JSON)
        return json_parse_pointer(name, &selector->steps, parser->arena, error);
    if (!name.size)
        return error_set(error, "a name must follow the colon");
    if (holds_any(slice_first(name, 1), "\"'"))
        return error_set(error, "write the name without quotes");
    if (selector->kind == SELECTOR_COOKIE && holds_any(name, "=; \t"))
        return error_set(error, "that is not the name of a cookie");
    if (selector->kind != SELECTOR_HEADER)
        return true;

    if (!http_is_token(name))
        return error_set(error, "that is not the name of a header");
    enum header_kind kind = header_kind_of(name);
    if (kind == HEADER_EXPECT || header_is_hop_by_hop(kind))
        return error_set(error, "that header describes the connection, not the request");
    if (!joins_values(parser->use))
        name = arena_convert(parser->arena, name, selector_hyphen);
    selector->name = arena_convert(parser->arena, name, ascii_lower);
    return true;
}

/* Two selectors with no comma between them would make one name that nothing matches. */
static bool hides_selector(struct slice name)
{
    for (size_t i = 0; i < name.size; i++) {
        if (!holds_any((struct slice){name.data + i, 1}, "; \t"))
            continue;
        struct slice rest = slice_after(name, i + 1);
        if (find_spelling(rest) && holds_any(rest, ":"))
            return true;
    }
    return false;
}

static struct selector *add(struct parser *parser, enum selector_kind kind, struct slice text)
{
    struct selector *selector = &parser->items[parser->count++];
    *selector = (struct selector){.kind = kind, .text = text};
    return selector;
}

static bool parse_selector(struct parser *parser, struct slice text, struct error *error)
{
    const struct spelling *spelling = find_spelling(text);
    if (parser->use == SELECT_IGNORED &&
        (!spelling || (spelling->kind != SELECTOR_JSON && spelling->kind != SELECTOR_FORM &&
                       spelling->kind != SELECTOR_PARAMETER)))
        return error_set(error,
                         "\"%.*s\" cannot be ignored; use json:/POINTER, form:NAME or "
                         "query:NAME",
                         SLICE_ARGS(text));
    if (parser->use == SELECT_CALLER_IGNORED &&
        (!spelling || (spelling->kind != SELECTOR_HEADER && spelling->kind != SELECTOR_COOKIE)))
        return error_set(error, "\"%.*s\" cannot be ignored; use header:NAME or cookie:NAME",
                         SLICE_ARGS(text));
    if (parser->use == SELECT_USER &&
        (!spelling || (spelling->kind != SELECTOR_JSON && spelling->kind != SELECTOR_HEADER)))
        return error_set(error, "\"%.*s\" is not in an answer; use json:/POINTER or header:NAME",
                         SLICE_ARGS(text));
    if (spelling && spelling->kind == SELECTOR_USER && parser->use == SELECT_KEY)
        return error_set(error, "\"user\" cannot be part of a key; put it in scope");
    if (spelling && spelling->kind == SELECTOR_HEADERS && parser->use != SELECT_CALLER)
        return error_set(error, "\"headers\" serves only in caller; name each, as header:NAME");
    if (!spelling)
        return error_set(
            error,
            "\"%.*s\" is not a selector; use %sheader:NAME, query:NAME, cookie:NAME, "
            "form:NAME, json:/POINTER, host, method, path, query, body, user or tls:client",
            SLICE_ARGS(text), choices[parser->use]);

    struct selector *selector = add(parser, spelling->kind, text);
    if (!takes_name(spelling))
        return true;
    selector->name = slice_trim(slice_after(text, spelling->word.size));
    if (hides_selector(selector->name))
        return error_set(error, "\"%.*s\": put a comma between selectors", SLICE_ARGS(text));
    return parse_name(parser, selector, error) ||
           error_set(error, "\"%.*s\": %s", SLICE_ARGS(text), error->text);
}

static bool parse_item(struct parser *parser, struct slice item, struct error *error)
{
    if (parser->use == SELECT_SCOPE && slice_equal_nocase(item, SLICE("global")))
        return parser->global = true;
    if (parser->use == SELECT_SCOPE && slice_equal_nocase(item, SLICE("endpoint"))) {
        add(parser, SELECTOR_METHOD, item);
        add(parser, SELECTOR_PATH, item);
        return parser->endpoint = true;
    }
    if (parser->use == SELECT_FINGERPRINT && slice_equal_nocase(item, SLICE("request"))) {
        add(parser, SELECTOR_REQUEST, item);
        return true;
    }
    if (parser->use >= SELECT_CALLER && slice_equal_nocase(item, SLICE("none")))
        return error_set(error, "\"none\" must stand alone");

    for (bool joined = true; joined;) {
        struct slice side;
        joined = cut_side(&item, &side);
        if (joined && !joins_values(parser->use))
            return error_set(error, "\"+\" joins selectors only in a key; use a comma");
        if (!parse_selector(parser, side, error))
            return false;
        parser->items[parser->count - 1].joins_next = joined;
    }
    return true;
}

static int compare_selectors(const void *left, const void *right)
{
    const struct selector *a = left, *b = right;
    if (a->kind != b->kind)
        return a->kind < b->kind ? -1 : 1;
    return slice_compare(a->name, b->name);
}

static void sort_without_repeats(struct parser *parser)
{
    qsort(parser->items, parser->count, sizeof *parser->items, compare_selectors);
    size_t kept = 0;
    for (size_t i = 0; i < parser->count; i++)
        if (!kept || compare_selectors(&parser->items[kept - 1], &parser->items[i]) != 0)
            parser->items[kept++] = parser->items[i];
    parser->count = kept;
}

bool selectors_parse(struct selectors *selectors, enum selector_use use, struct slice text,
                     struct arena *arena, struct error *error)
{
    text = arena_copy(arena, slice_trim(text));
    *selectors = (struct selectors){.text = text.data};
    if (use >= SELECT_CALLER && slice_equal_nocase(text, SLICE("none")))
        return true;

    /* No word for a selector is shorter than four bytes, and `endpoint` makes two of eight. */
    struct parser parser = {.use = use, .arena = arena};
    parser.items = arena_alloc(arena, text.size / 4 * sizeof *parser.items);
    for (struct slice item; slice_next_item(&text, &item);)
        if (!parse_item(&parser, item, error))
            return false;
    if (parser.endpoint && parser.global)
        return error_set(error, "choose either \"endpoint\" or \"global\"");
    if (!parser.count && !parser.global && use < SELECT_IGNORED)
        return error_set(error, "the list is empty; use %sheader:NAME or another selector",
                         choices[use]);

    for (size_t i = 0; use == SELECT_USER && i + 1 < parser.count; i++)
        if (!parser.items[i].joins_next)
            return error_set(error, "join the values with \"+\": alternatives could give two users "
                                    "one name");
    if (!joins_values(use))
        sort_without_repeats(&parser);
    selectors->items = parser.items;
    selectors->count = parser.count;
    return true;
}

struct slice selector_word(enum selector_kind kind)
{
    const struct spelling *spelling = spellings;
    while (spelling->kind != kind)
        spelling++;
    return spelling->word;
}

bool selectors_have(const struct selectors *selectors, enum selector_kind kind)
{
    for (size_t i = 0; i < selectors->count; i++)
        if (selectors->items[i].kind == kind)
            return true;
    return false;
}

bool selectors_equal(const struct selectors *a, const struct selectors *b)
{
    if (a->count != b->count)
        return false;
    for (size_t i = 0; i < a->count; i++)
        if (compare_selectors(&a->items[i], &b->items[i]) != 0)
            return false;
    return true;
}
