/* Values that name parts of a request or an answer. */
#include "config/value.h"

#include "config/input.h"
#include "engine/policy.h"
#include "http/headers.h"
#include "http/path.h"
#include "identity/identity.h"

/* Checks an item and may replace it. */
typedef bool item_reader(struct arena *arena, struct slice *item, struct error *error);

static bool parse_list(struct value *value, item_reader *read, struct error *error)
{
    for (size_t i = 0; i < value->items.count; i++)
        if (!read(value->document->arena, &value->items.items[i], error))
            return false;
    *(struct slices *)value->field = value->items;
    return true;
}

static bool is_all_or_none(struct slice item)
{
    return slice_equal_nocase(item, SLICE("all")) || slice_equal_nocase(item, SLICE("none"));
}

static bool read_method(struct document *document, struct slice *item, struct method_rule *rule,
                        struct error *error)
{
    struct slice suffix = *item, name = slice_trim(slice_cut(&suffix, ':'));
    /* Taken as a method's name, such a word would guard nothing. */
    if (!input_is_word(name, "-_") || is_all_or_none(name) ||
        slice_equal_nocase(name, SLICE("default")))
        return error_set(error, "\"%s\" is not a method; name each, with commas between",
                         item->data);
    *rule = (struct method_rule){arena_convert(document->arena, name, ascii_upper),
                                 strchr(item->data, ':') != nullptr};
    if (rule->is_optional && !slice_equal_nocase(slice_trim(suffix), SLICE("optional")))
        return error_set(error, "in \"%s\", only :optional may follow the method", item->data);
    *item = slice_of(
        document_printf(document, "%s%s", rule->name.data, rule->is_optional ? ":optional" : ""));
    return true;
}

/* Any method may be guarded, so a typo is no error, though it leaves the real one unguarded. */
static void warn_if_mistyped(const struct value *value, struct slice method)
{
    struct nearest nearest = {.given = method};
    struct slice usual = SLICE("POST, PUT, PATCH, DELETE, GET, HEAD");
    for (struct slice name; slice_next_item(&usual, &name);)
        nearest_offer(&nearest, name);
    if (nearest.distance && nearest.distance <= TYPO_DISTANCE)
        document_warn(value->document, value->setting->origin.place,
                      "methods has %s; did you mean %.*s?", method.data, SLICE_ARGS(nearest.name));
}

static bool parse_methods(struct value *value, struct error *error)
{
    struct method_list *list = value->field;
    list->count = value->items.count;
    list->rules = arena_alloc(value->document->arena, list->count * sizeof *list->rules);
    for (size_t i = 0; i < list->count; i++) {
        if (!read_method(value->document, &value->items.items[i], &list->rules[i], error))
            return false;
        warn_if_mistyped(value, list->rules[i].name);
    }
    return true;
}

static bool read_header_pattern(struct arena *, struct slice *item, struct error *error)
{
    if (slice_equal_nocase(*item, SLICE("none")))
        return error_set(error, "none must stand alone");
    return http_is_token(*item) ||
           error_set(error, "\"%s\" is not a header's name; put commas between names", item->data);
}

static bool parse_header_patterns(struct value *value, struct error *error)
{
    struct slices *patterns = value->field;
    *patterns = (struct slices){};
    if (value_is(value, "none"))
        return true;
    if (!parse_list(value, read_header_pattern, error))
        return false;

    patterns->items = arena_alloc(value->document->arena, patterns->count * sizeof(struct slice));
    for (size_t i = 0; i < patterns->count; i++) {
        struct slice item = value->items.items[i];
        patterns->items[i] = slice_equal_nocase(item, SLICE("all")) ? SLICE("*") : item;
    }
    return true;
}

/* Into the form in which browsers send it. */
static bool read_origin(struct arena *arena, struct slice *item, struct error *error)
{
    if (slice_equal(*item, SLICE("*")))
        return true;
    struct slice origin = *item;
    origin.size -= slice_matches(origin, SLICE("*://*/"));
    if (slice_matches(origin, SLICE("http://*:80")))
        origin.size -= strlen(":80");
    else if (slice_matches(origin, SLICE("https://*:443")))
        origin.size -= strlen(":443");
    origin = arena_convert(arena, origin, ascii_lower);

    const char *host = strstr(origin.data, "://");
    if (!host || !input_is_word(slice_of(host + strlen("://")), "-._:[]"))
        return error_set(error, "\"%s\" is not * or an origin such as https://app.example.com",
                         item->data);
    *item = origin;
    return true;
}

static bool parse_origins(struct value *value, struct error *error)
{
    if (value_is(value, "none"))
        value->items.count = 0;
    return parse_list(value, read_origin, error);
}

static bool parse_host_header(struct value *value, struct error *error)
{
    if (!input_is_word(value->items.items[0], "-._:[]"))
        return error_set(error, "\"%s\" is not a host name, with or without a port",
                         value->setting->text);
    return type_text.parse(value, error);
}

/* Into the header that the IETF's Idempotency-Key draft shows. */
static bool parse_docs_url(struct value *value, struct error *error)
{
    struct slice url = value->items.items[0], *link = value->field;
    *link = SLICE("");
    if (value_is(value, "off"))
        return true;
    bool has_start = slice_matches(url, SLICE("https://*")) ||
                     slice_matches(url, SLICE("http://*")) || slice_starts_with(url, SLICE("/"));
    if (!has_start || !input_is_word(url, "-._~:/?#[]@!$&'()*+,;=%"))
        return error_set(error,
                         "\"%s\" is not off, a /path or a URL such as "
                         "https://example.com/idempotency, with other characters percent-encoded",
                         url.data);
    *link = slice_of(document_printf(value->document,
                                     "<%s>; rel=\"describedby\"; type=\"text/html\"", url.data));
    return true;
}

static bool parse_selectors(struct value *value, struct error *error)
{
    return selectors_parse(value->field, (enum selector_use)value->option->use, value_joined(value),
                           value->document->arena, error);
}

static bool parse_previous_scope(struct value *value, struct error *error)
{
    if (!value_is(value, "none"))
        return parse_selectors(value, error);
    *(struct selectors *)value->field = (struct selectors){.text = "none"};
    return true;
}

/* Taken as it stands, a framework's placeholder would never match. */
static bool check_no_placeholder(struct slice pattern, struct error *error)
{
    for (struct slice rest = pattern; rest.size;) {
        struct slice segment = slice_cut(&rest, '/');
        if (slice_matches(segment, SLICE(":*")) || slice_matches(segment, SLICE("{*}")) ||
            slice_matches(segment, SLICE("<*>")) || slice_matches(segment, SLICE("[*]")))
            return error_set(error, "in \"%s\", write * for %.*s", pattern.data,
                             SLICE_ARGS(segment));
    }
    return true;
}

bool value_read_path_pattern(struct arena *arena, struct slice *item, struct error *error)
{
    if (item->data[0] != '/')
        return error_set(error, "\"%s\" must start with /", item->data);
    if (strpbrk(item->data, "?#; \t"))
        return error_set(error,
                         "\"%s\" is not a path alone; leave out any query or ;parameter, write a "
                         "space as %%20, and put commas between paths",
                         item->data);
    if (!check_no_placeholder(*item, error))
        return false;

    struct slice pattern = arena_copy(arena, path_normalize(*item, arena));
    for (struct slice rest = slice_after(pattern, 1); rest.size;) {
        struct slice segment = slice_cut(&rest, '/');
        bool is_wildcard =
            slice_equal(segment, SLICE("*")) || (slice_equal(segment, SLICE("**")) && !rest.size);
        if (!is_wildcard && memchr(segment.data, '*', segment.size))
            return error_set(error, "in \"%s\", * must be a whole segment, and ** the last one",
                             item->data);
    }
    *item = pattern;
    return true;
}

static bool parse_path_patterns(struct value *value, struct error *error)
{
    return parse_list(value, value_read_path_pattern, error);
}

static bool read_host_pattern(struct arena *arena, struct slice *item, struct error *error)
{
    struct slice host = *item;
    host.size -= slice_matches(host, SLICE("*."));
    struct slice name = slice_after(host, slice_starts_with(host, SLICE("*.")) ? 2 : 0);
    if (!input_is_word(name, slice_matches(host, SLICE("[*]")) ? "[:.]" : "-._"))
        return error_set(error,
                         "\"%s\" is not a name such as api.example.com or *.example.com, "
                         "without a port",
                         item->data);
    *item = arena_convert(arena, host, ascii_lower);
    return true;
}

static bool parse_host_patterns(struct value *value, struct error *error)
{
    return parse_list(value, read_host_pattern, error);
}

const struct value_type type_methods = {"list of methods", parse_methods, .is_list = true};
const struct value_type type_header_patterns = {"list of header names", parse_header_patterns,
                                                .is_list = true};
const struct value_type type_origins = {"list of origins", parse_origins, .is_list = true};
const struct value_type type_host_header = {"host name", .parse = parse_host_header};
const struct value_type type_docs_url = {"URL", .parse = parse_docs_url};
const struct value_type type_selectors = {"list of selectors", parse_selectors, .is_list = true};
const struct value_type type_previous_scope = {"list of selectors, or `none`", parse_previous_scope,
                                               .is_list = true};
const struct value_type type_path_patterns = {"list of paths", parse_path_patterns,
                                              .is_list = true};
const struct value_type type_host_patterns = {"list of host names", parse_host_patterns,
                                              .is_list = true};
