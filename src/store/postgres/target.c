#include "store/postgres/target.h"

#include "base/text.h"

enum {
    MAX_CONNECT_SECONDS = 10
};

static const char *option_value(const PQconninfoOption *options, const char *keyword)
{
    for (; options->keyword; options++)
        if (options->val && strcmp(options->keyword, keyword) == 0)
            return options->val;
    return "";
}

/* A raw @ or / in a password makes libpq take the rest of it for the host, port or database, and
 * its errors would then put that in the log. */
static bool has_unescaped_password(const char *url, const PQconninfoOption *options)
{
    const char *host = option_value(options, "host"), *port = option_value(options, "port");
    const char *path = strchr(strstr(url, "://") + 3, '/');
    return (strchr(host, '@') && !strchr("@/", host[0])) || port[strspn(port, "0123456789,")] ||
           (path && path[strcspn(path, "@?")] == '@');
}

static bool check_options(const struct store_settings *settings, const PQconninfoOption *options,
                          struct error *error)
{
    if (has_unescaped_password(settings->url, options))
        return error_set(error, "the PostgreSQL URL has a bad host or port; "
                                "in a password, write @ as %%40 and / as %%2F");
    struct slice mode = slice_of(option_value(options, "sslmode"));
    if (settings->ca_file && mode.size && !slice_starts_with(mode, SLICE("verify-")))
        return error_set(error, "ca_file asks for a verified server, but the URL's sslmode does "
                                "not; remove it, or make it verify-full");
    return true;
}

bool postgres_target_check(const struct store_settings *settings, struct error *error)
{
    if (!slice_starts_with(slice_of(strchr(settings->url, ':')), SLICE("://")))
        return error_set(error, "a PostgreSQL URL reads postgres://USER@HOST:PORT/DATABASE");

    if (!libpq_load(error))
        return false;

    char *message = nullptr;
    PQconninfoOption *options = libpq.PQconninfoParse(settings->url, &message);
    if (!options) {
        /* It goes on to quote the URL, password and all. */
        int size = (int)strcspn(memory_check(message), ":\"\n");
        error_set(error, "the PostgreSQL URL is malformed: %.*s", size, message);
        libpq.PQfreemem(message);
        return false;
    }
    bool valid = check_options(settings, options, error);
    libpq.PQconninfoFree(options);
    return valid;
}

struct postgres_target postgres_target_copy(struct postgres_target target, struct arena *arena)
{
    return (struct postgres_target){store_copy_setting(arena, target.url),
                                    store_copy_setting(arena, target.password),
                                    store_copy_setting(arena, target.ca_file), target.timeout_ms};
}

void postgres_explain(const char *message, struct error *error)
{
    error_set(error, "PostgreSQL: %s", message);
    char *end = error->text;
    for (const char *c = error->text; *c; c++)
        if (!strchr(" \t\n", *c))
            *end++ = *c;
        else if (!strchr(" \t\n", c[1]))
            *end++ = ' ';
    *end = '\0';
}

PGconn *postgres_target_connect(const struct postgres_target *target, struct error *error)
{
    char digits[TEXT_NUMBER_SIZE];
    int64_t seconds = (target->timeout_ms + 999) / 1000;
    if (seconds > MAX_CONNECT_SECONDS)
        seconds = MAX_CONNECT_SECONDS;

    /* Later ones win, and libpq skips a null. */
    const char *const options[][2] = {
        {"fallback_application_name", "idemproxy"},
        {"connect_timeout", text_number((uint64_t)seconds, digits).data},
        {"target_session_attrs", "read-write"},
        {"sslmode", target->ca_file ? "verify-full" : nullptr},
        {"dbname", target->url},
        {"password", target->password},
        {"sslrootcert", target->ca_file},
        {"client_encoding", "UTF8"},
    };
    const char *keywords[COUNT_OF(options) + 1] = {}, *values[COUNT_OF(options) + 1] = {};
    for (size_t i = 0; i < COUNT_OF(options); i++) {
        keywords[i] = options[i][0];
        values[i] = options[i][1];
    }

    PGconn *connection = memory_check(libpq.PQconnectdbParams(keywords, values, true));
    if (libpq.PQstatus(connection) != CONNECTION_OK ||
        libpq.PQsetnonblocking(connection, true) != 0 || !libpq.PQenterPipelineMode(connection)) {
        postgres_explain(libpq.PQerrorMessage(connection), error);
        libpq.PQfinish(connection);
        return nullptr;
    }
    return connection;
}
