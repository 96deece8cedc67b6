/* What the configuration does to a store's URL: makes its path absolute and hides its secrets.
 * The store checks the rest. */
#include "config/value.h"

#define HIDDEN "***"

static const char *with_absolute_path(struct value *value, struct slice url)
{
    struct slice path = url, scheme = slice_cut(&path, ':');
    bool has_path = slice_equal_nocase(scheme, SLICE("sqlite")) ||
                    slice_equal_nocase(scheme, SLICE("plugin")) ||
                    slice_equal_nocase(scheme, SLICE("redis+unix"));
    if (!has_path || !path.size)
        return url.data;
    return document_printf(value->document, "%.*s:%s", SLICE_ARGS(scheme),
                           value_absolute_path(value->document, value->setting, path));
}

/* An escape in a name could spell "password" too. */
static bool is_secret_parameter(struct slice name)
{
    return slice_matches(name, SLICE("*password")) || slice_matches(name, SLICE("*secret*")) ||
           slice_matches(name, SLICE("*%*"));
}

/* The size up to the end of `user:password`, in which a ? starts no parameters; else 0. */
static size_t find_credentials_end(struct slice url)
{
    const char *user = strstr(url.data, "://");
    if (!user || slice_matches(url, SLICE("plugin:*")))
        return 0;
    user += strlen("://");
    if (slice_matches(url, SLICE("redis*"))) {
        const char *at = strrchr(user, '@');
        return at ? (size_t)(at - url.data) : 0;
    }
    size_t size = strcspn(user, "@/"); /* as libpq reads it */
    return user[size] == '@' && memchr(user, ':', size) ? (size_t)(user - url.data) + size : 0;
}

static void hide_parameters(struct slice url, struct buffer *out)
{
    size_t credentials_end = find_credentials_end(url);
    struct slice query = slice_after(url, credentials_end);
    buffer_add(out, slice_first(url, credentials_end));
    buffer_add(out, slice_cut(&query, '?'));
    if (query.size && slice_matches(url, SLICE("plugin:*"))) {
        buffer_add(out, SLICE("?" HIDDEN));
        return;
    }
    for (char separator = '?'; query.size; separator = '&') {
        struct slice parameter = slice_cut(&query, '&'), text = parameter;
        struct slice name = slice_cut(&text, '=');
        if (text.size && is_secret_parameter(name))
            buffer_printf(out, "%c%.*s=" HIDDEN, separator, SLICE_ARGS(name));
        else
            buffer_printf(out, "%c%.*s", separator, SLICE_ARGS(parameter));
    }
}

/* Up to the last @, so that a password with an unescaped / or @ is hidden whole. */
static const char *hide_password(struct document *document, const char *url)
{
    const char *user = strstr(url, "://"), *at = strrchr(url, '@');
    if (!user || !at || at < user)
        return url;
    user += strlen("://");
    const char *colon = memchr(user, ':', (size_t)(at - user));
    if (!colon && slice_matches(slice_of(url), SLICE("postgres*")))
        return url; /* a user alone; to Redis clients, that is the password */
    const char *password = colon ? colon + 1 : user;
    return document_printf(document, "%.*s" HIDDEN "%s", (int)(password - url), url, at);
}

static bool parse_store_url(struct value *value, struct error *)
{
    const char *url = with_absolute_path(value, value->items.items[0]);
    *(const char **)value->field = value->setting->secret = url;

    struct buffer shown = {};
    hide_parameters(slice_of(url), &shown);
    url = arena_copy(value->document->arena, buffer_slice(&shown)).data;
    buffer_free(&shown);
    value->items.items[0] = slice_of(hide_password(value->document, url));
    return true;
}

const struct value_type type_store_url = {"URL", .parse = parse_store_url};
