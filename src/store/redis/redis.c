/* The `redis://` store and its variants. */
#include "net/tls.h"
#include "store/redis/call.h"

static void close_store(struct store *base)
{
    struct redis_store *store = CONTAINER_OF(base, struct redis_store, base);
    SSL_CTX_free(store->tls);
    arena_free(&store->arena);
    free(store);
}

static struct store *open_store(const struct store_settings *settings, struct error *error)
{
    struct redis_store *store = memory_zeroed(sizeof *store);
    store->max_size = settings->max_size;
    store->replicas = settings->replicas;
    store->allow_eviction = settings->allow_eviction;

    struct buffer prefix = {};
    buffer_printf(&prefix, "%s:", settings->prefix ? settings->prefix : "");
    store->prefix = arena_copy(&store->arena, buffer_slice(&prefix));
    buffer_free(&prefix);

    if (redis_url_parse(&store->url, settings, &store->arena, error) &&
        (!store->url.tls || (store->tls = tls_client_context(settings->ca_file, error))))
        return &store->base;
    close_store(&store->base);
    return nullptr;
}

/* Opening touches no server. */
static bool check(const struct store_settings *settings, struct error *error)
{
    struct store *store = open_store(settings, error);
    if (store)
        close_store(store);
    return store != nullptr;
}

const struct store_driver redis_driver = {
    .check = check,
    .open = open_store,
    .close = close_store,
    .session_new = redis_session_new,
    .session_free = redis_session_free,
    .submit = redis_call_submit,
    .give_up = redis_call_give_up,
    .may_forget = true,
    .takes_new_passwords = true,
};
