#include "store/redis/url.h"

#include "base/text.h"

enum {
    REDIS_PORT = 6379,
    SENTINEL_PORT = 26379
};

static const struct scheme {
    struct slice name;
    enum redis_mode mode;
    bool tls, is_unix;
} schemes[] = {
    {SLICE_INIT("redis"), REDIS_SINGLE, false, false},
    {SLICE_INIT("rediss"), REDIS_SINGLE, true, false},
    {SLICE_INIT("redis+unix"), REDIS_SINGLE, false, true},
    {SLICE_INIT("redis+sentinel"), REDIS_SENTINEL, false, false},
    {SLICE_INIT("rediss+sentinel"), REDIS_SENTINEL, true, false},
    {SLICE_INIT("redis+cluster"), REDIS_CLUSTER, false, false},
    {SLICE_INIT("rediss+cluster"), REDIS_CLUSTER, true, false},
};

static const struct scheme *find_scheme(struct slice name)
{
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        if (slice_equal(name, schemes[i].name))
            return &schemes[i];
    return nullptr;
}

/* Returns null for empty text. A % that starts no escape stands for itself, and so does %00,
 * which would cut the string short. */
static const char *unescape(struct slice text, struct arena *arena)
{
    if (!text.size)
        return nullptr;
    char *decoded = arena_zeroed(arena, text.size + 1);
    for (char *out = decoded; text.size; out++) {
        struct slice rest = text;
        uint8_t byte = 0;
        bool escaped = text_take_escape(&rest, &byte) && byte;
        *out = (char)(escaped ? byte : text.data[0]);
        text = escaped ? rest : slice_after(text, 1);
    }
    return decoded;
}

/* Takes `user:password@` off *rest. It ends at the last @, so a password needs few escapes. */
static bool take_credentials(struct redis_login *login, struct slice *rest, const char *password,
                             struct arena *arena, struct error *error)
{
    const char *at = memrchr(rest->data, '@', rest->size);
    if (!at)
        return true;
    struct slice credentials = slice_first(*rest, (size_t)(at - rest->data));
    *rest = slice_after(*rest, credentials.size + 1);

    if (!password && !memchr(credentials.data, ':', credentials.size))
        return error_set(error, "what precedes the @ in a Redis URL is user:password or "
                                ":password; a user alone needs password_file");
    login->user = unescape(slice_cut(&credentials, ':'), arena);
    login->password = unescape(credentials, arena);
    if (password && login->password)
        return error_set(error, "the Redis URL has a password, and password_file is set too");
    return true;
}

static bool parse_database(struct redis_url *url, struct slice digits, struct error *error)
{
    if (digits.size && !slice_to_number(digits, &url->login.database))
        return error_set(error, "the database in a Redis URL is a number, as in /0");
    if (url->mode == REDIS_CLUSTER && url->login.database)
        return error_set(error, "a Redis Cluster has only database 0");
    return true;
}

static bool parse_socket(struct redis_url *url, struct slice rest, struct arena *arena,
                         struct error *error)
{
    struct slice path = slice_cut(&rest, '?');
    struct endpoint *seed = arena_zeroed(arena, sizeof *seed);
    url->seeds = (struct endpoints){seed, 1};

    struct buffer text = {};
    buffer_printf(&text, "unix:%.*s", SLICE_ARGS(path));
    bool parsed = endpoint_parse(seed, buffer_slice(&text), 0, error);
    buffer_free(&text);

    if (parsed && rest.size && !slice_equal(slice_cut(&rest, '='), SLICE("db")))
        return error_set(error, "the only parameter of redis+unix: is ?db=NUMBER");
    return parsed && parse_database(url, rest, error);
}

static bool parse_hosts(struct redis_url *url, struct slice hosts, struct arena *arena,
                        struct error *error)
{
    size_t count = 0;
    for (struct slice rest = hosts, host; slice_next_item(&rest, &host);)
        count++;
    if (!count)
        return error_set(error, "the Redis URL names no host");
    if (count > 1 && url->mode == REDIS_SINGLE)
        return error_set(error, "several hosts need redis+sentinel:// or redis+cluster://");

    uint16_t port = url->mode == REDIS_SENTINEL ? SENTINEL_PORT : REDIS_PORT;
    url->seeds.items = arena_zeroed(arena, count * sizeof *url->seeds.items);
    for (struct slice host; slice_next_item(&hosts, &host);) {
        struct endpoint *seed = &url->seeds.items[url->seeds.count++];
        /* Not endpoint_parse()'s message: with the @ forgotten, it would quote the password. */
        if (!endpoint_parse(seed, host, port, error) || seed->is_unix)
            return error_set(error, "host %zu in the Redis URL is not host:port or [v6]:port",
                             url->seeds.count);
        seed->tls = url->tls;
    }
    return true;
}

static bool parse_network(struct redis_url *url, struct slice rest, struct arena *arena,
                          struct error *error)
{
    if (memchr(rest.data, '?', rest.size))
        return error_set(error, "a Redis URL takes no ?parameters; the settings are in [store]");
    if (!parse_hosts(url, slice_cut(&rest, '/'), arena, error))
        return false;
    if (url->mode == REDIS_SENTINEL) {
        url->service = unescape(slice_cut(&rest, '/'), arena);
        if (!url->service)
            return error_set(error, "a Sentinel URL needs the primary's name, as in "
                                    "redis+sentinel://host:26379/mymaster");
    }
    return parse_database(url, rest, error);
}

static bool apply_settings(struct redis_url *url, const struct store_settings *settings,
                           struct arena *arena, struct error *error)
{
    if (settings->ca_file && !url->tls)
        return error_set(error, "ca_file is set, but the Redis URL has no TLS: write rediss");
    if (settings->sentinel_password && url->mode != REDIS_SENTINEL)
        return error_set(error, "sentinel_password_file needs a redis+sentinel:// URL");
    if (settings->sentinel_user && !settings->sentinel_password)
        return error_set(error, "sentinel_user needs sentinel_password_file");

    url->login.file = STORE_DATA_PASSWORD;
    url->sentinel_login.file = STORE_SENTINEL_PASSWORD;
    if (settings->sentinel_user)
        url->sentinel_login.user = arena_copy(arena, slice_of(settings->sentinel_user)).data;
    return true;
}

bool redis_url_parse(struct redis_url *url, const struct store_settings *settings,
                     struct arena *arena, struct error *error)
{
    struct slice rest = slice_of(settings->url);
    const struct scheme *scheme = find_scheme(slice_cut(&rest, ':'));
    bool has_authority = slice_starts_with(rest, SLICE("//"));
    if (!scheme || !(has_authority || scheme->is_unix))
        return error_set(error, "a Redis URL starts with redis://, rediss://, redis+unix:, "
                                "redis+sentinel:// or redis+cluster://");
    *url = (struct redis_url){.mode = scheme->mode, .tls = scheme->tls};

    if (has_authority)
        rest = slice_after(rest, 2);
    bool starts_with_path = scheme->is_unix && slice_starts_with(rest, SLICE("/"));
    if (has_authority && !starts_with_path &&
        !take_credentials(&url->login, &rest, settings->password, arena, error))
        return false;

    if (scheme->is_unix && has_authority && !slice_starts_with(rest, SLICE("/")))
        return error_set(error, "a socket's URL reads redis+unix:PATH, redis+unix:///PATH or "
                                "redis+unix://user:password@/PATH");

    return (scheme->is_unix ? parse_socket : parse_network)(url, rest, arena, error) &&
           apply_settings(url, settings, arena, error);
}
