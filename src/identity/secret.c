#include "identity/secret.h"

#include <endian.h>

static const struct secret no_secret;

struct secret secret_from_text(struct slice text)
{
    struct secret secret;
    struct hash hash;
    hash_start(&hash, TAG_SECRET);
    hash_add(&hash, text);
    hash_finish(&hash, &secret.key, sizeof secret.key);

    hash_start_keyed(&hash, TAG_SECRET_ID, &secret.key);
    hash_finish(&hash, &secret.id, sizeof secret.id);
    secret.id = le32toh(secret.id) | 1;
    return secret;
}

const struct secret *secrets_first(const struct secrets *secrets)
{
    return secrets->count ? &secrets->items[0] : &no_secret;
}

const struct secret *secrets_find(const struct secrets *secrets, uint32_t id)
{
    for (size_t i = 0; i < secrets->count; i++)
        if (secrets->items[i].id == id)
            return &secrets->items[i];
    return id == no_secret.id ? &no_secret : nullptr;
}
