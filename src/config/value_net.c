/* Addresses, upstream URLs and ranges of peers. */
#include "config/value.h"

#include "config/config.h"
#include "net/address.h"
#include "net/cidr.h"

typedef bool endpoint_reader(struct value *value, struct slice *item, struct endpoint *endpoint,
                             struct error *error);

static bool read_address(struct value *value, struct slice *item, struct endpoint *endpoint,
                         struct error *error)
{
    struct slice scheme = SLICE("unix:");
    if (slice_starts_with(*item, scheme) && item->size > scheme.size) {
        const char *path =
            value_absolute_path(value->document, value->setting, slice_after(*item, scheme.size));
        *item = slice_of(document_printf(value->document, "unix:%s", path));
    }
    return endpoint_parse(endpoint, *item, 0, error);
}

static bool read_url(struct value *value, struct slice *item, struct endpoint *endpoint,
                     struct error *error)
{
    if (slice_starts_with(*item, SLICE("unix:")))
        return read_address(value, item, endpoint, error);
    if (strchr(item->data, '@'))
        return error_set(error, "an upstream's URL cannot hold a user or password");
    bool tls = slice_matches(*item, SLICE("https://*"));
    if (!tls && !slice_matches(*item, SLICE("http://*")))
        return error_set(error, "\"%s\" must start with http://, https:// or unix:", item->data);

    const char *authority = strstr(item->data, "//") + 2;
    size_t size = strcspn(authority, "/?#");
    if (authority[size] && strcmp(authority + size, "/") != 0)
        return error_set(error, "remove \"%s\": requests go on with their own path and query",
                         authority + size);
    if (!endpoint_parse(endpoint, (struct slice){authority, size}, tls ? 443 : 80, error))
        return false;
    endpoint->tls = tls;
    return true;
}

static bool parse_endpoints(struct value *value, endpoint_reader *read, struct error *error)
{
    struct endpoints *endpoints = value->field;
    endpoints->count = value->items.count;
    endpoints->items =
        arena_zeroed(value->document->arena, endpoints->count * sizeof(struct endpoint));
    for (size_t i = 0; i < endpoints->count; i++)
        if (!read(value, &value->items.items[i], &endpoints->items[i], error))
            return false;
    return true;
}

static bool is_off(const struct value *value)
{
    return value_is(value, "off") || value_is(value, "none");
}

static bool parse_addresses(struct value *value, struct error *error)
{
    return is_off(value) || parse_endpoints(value, read_address, error);
}

static bool parse_upstream_urls(struct value *value, struct error *error)
{
    return parse_endpoints(value, read_url, error);
}

static bool check_url_characters(struct slice text, struct error *error)
{
    return !strpbrk(text.data, "# \t") ||
           error_set(error, "holds a space or a #; write them as %%20 and %%23");
}

static bool parse_request_target(struct value *value, struct error *error)
{
    struct slice text = value->items.items[0];
    if (is_off(value))
        return true;
    if (text.data[0] != '/')
        return error_set(error, "must be off, or a path that starts with /");
    *(const char **)value->field = text.data;
    return check_url_characters(text, error);
}

static bool parse_question_url(struct value *value, struct error *error)
{
    struct question_url *url = value->field;
    struct arena *arena = value->document->arena;
    struct slice text = value->items.items[0];
    *url = (struct question_url){};
    if (is_off(value))
        return true;
    if (!check_url_characters(text, error))
        return false;
    if (text.data[0] == '/') {
        url->target = text;
        return true;
    }
    if (!slice_matches(text, SLICE("http://*")) && !slice_matches(text, SLICE("https://*")))
        return error_set(error, "must be off, or start with /, http:// or https://");

    const char *authority = strstr(text.data, "//") + 2;
    url->authority = (struct slice){authority, strcspn(authority, "/?")};
    const char *rest = authority + url->authority.size;
    url->target = slice_of(document_printf(value->document, "%s%s", *rest == '/' ? "" : "/", rest));
    url->endpoint = arena_zeroed(arena, sizeof *url->endpoint);
    struct slice origin = arena_copy(arena, slice_first(text, (size_t)(rest - text.data)));
    return read_url(value, &origin, url->endpoint, error);
}

static bool parse_socket(struct value *value, struct error *error)
{
    if (is_off(value))
        return true;
    struct slice *path = &value->items.items[0];
    if (slice_starts_with(*path, SLICE("unix:")))
        slice_cut(path, ':');
    if (!type_path.parse(value, error))
        return false;
    struct endpoint endpoint;
    return endpoint_parse(
        &endpoint, slice_of(document_printf(value->document, "unix:%s", path->data)), 0, error);
}

static bool parse_cidrs(struct value *value, struct error *error)
{
    struct cidrs *cidrs = value->field;
    cidrs->count = is_off(value) ? 0 : value->items.count;
    cidrs->items = arena_zeroed(value->document->arena, cidrs->count * sizeof(struct cidr));
    for (size_t i = 0; i < cidrs->count; i++)
        if (!cidr_parse(&cidrs->items[i], value->items.items[i], error))
            return false;
    return true;
}

const struct value_type type_addresses = {"list of addresses, or `off`", parse_addresses,
                                          .is_list = true};
const struct value_type type_upstream_urls = {"list of URLs", parse_upstream_urls, .is_list = true};
const struct value_type type_question_url = {"path, URL, or `off`", .parse = parse_question_url};
const struct value_type type_request_target = {"path, or `off`", .parse = parse_request_target};
const struct value_type type_socket = {"path, or `off`", .parse = parse_socket};
const struct value_type type_cidrs = {"list of CIDRs", parse_cidrs, .is_list = true};
