/* The `postgres://` store. */
#include "store/postgres/session.h"

static bool check(const struct store_settings *settings, struct error *error)
{
    if (strlen(settings->prefix) > POSTGRES_MAX_PREFIX)
        return error_set(error, "prefix is too long for PostgreSQL's names: at most %d bytes",
                         POSTGRES_MAX_PREFIX);
    return postgres_target_check(settings, error);
}

static void add_schema(const struct store_settings *settings, struct buffer *sql)
{
    struct arena arena = {};
    struct postgres_statements statements = postgres_statements_for(settings->prefix, &arena);
    for (int i = 0; i < POSTGRES_SCHEMA_STATEMENTS; i++)
        buffer_printf(sql, "%s%s;\n", i ? "\n" : "", statements.schema[i]);
    arena_free(&arena);
}

static struct store *open_store(const struct store_settings *settings, struct error *)
{
    struct postgres_store *store = memory_zeroed(sizeof *store);
    struct postgres_target target = {
        .url = settings->url, .ca_file = settings->ca_file, .timeout_ms = settings->timeout_ms};
    store->target = postgres_target_copy(target, &store->arena);
    store->statements = postgres_statements_for(settings->prefix, &store->arena);
    store->create_schema = settings->create_schema;
    return &store->base;
}

static void close_store(struct store *base)
{
    struct postgres_store *store = CONTAINER_OF(base, struct postgres_store, base);
    arena_free(&store->arena);
    free(store);
}

const struct store_driver postgres_driver = {.check = check,
                                             .open = open_store,
                                             .close = close_store,
                                             .session_new = postgres_session_new,
                                             .session_free = postgres_session_free,
                                             .submit = postgres_submit,
                                             .give_up = postgres_give_up,
                                             .schema = add_schema,
                                             .may_forget = true,
                                             .takes_new_passwords = true};
