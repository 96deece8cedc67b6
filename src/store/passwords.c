#include "store/passwords.h"

#include "store/driver.h"

static void replace(char **held, const char *text)
{
    free(*held);
    *held = text ? memory_check(strdup(text)) : nullptr;
}

static bool is_same(const char *a, const char *b)
{
    return a && b ? strcmp(a, b) == 0 : a == b;
}

static void take(struct store_passwords *passwords, const struct store_settings *settings)
{
    pthread_mutex_lock(&passwords->lock);
    replace(&passwords->current[STORE_DATA_PASSWORD], settings->password);
    replace(&passwords->current[STORE_SENTINEL_PASSWORD], settings->sentinel_password);
    pthread_mutex_unlock(&passwords->lock);
}

void store_passwords_init(struct store_passwords *passwords, const struct store_settings *settings)
{
    *passwords = (struct store_passwords){};
    pthread_mutex_init(&passwords->lock, nullptr);
    replace(&passwords->url, settings->url);
    replace(&passwords->sentinel_user, settings->sentinel_user);
    take(passwords, settings);
}

void store_passwords_free(struct store_passwords *passwords)
{
    for (size_t i = 0; i < STORE_PASSWORD_KINDS; i++)
        free(passwords->current[i]);
    free(passwords->url);
    free(passwords->sentinel_user);
    pthread_mutex_destroy(&passwords->lock);
}

bool store_set_passwords(struct store *store, const struct store_settings *settings)
{
    struct store_passwords *passwords = &store->passwords;
    if (is_same(passwords->current[STORE_DATA_PASSWORD], settings->password) &&
        is_same(passwords->current[STORE_SENTINEL_PASSWORD], settings->sentinel_password))
        return true;
    /* Another server's password must not go to this one. */
    if (!store->driver->takes_new_passwords || !is_same(passwords->url, settings->url) ||
        !is_same(passwords->sentinel_user, settings->sentinel_user))
        return false;
    take(passwords, settings);
    return true;
}

const char *store_copy_password(struct store *store, enum store_password kind, struct arena *arena)
{
    pthread_mutex_lock(&store->passwords.lock);
    const char *copy = store_copy_setting(arena, store->passwords.current[kind]);
    pthread_mutex_unlock(&store->passwords.lock);
    return copy;
}
