/* The passwords from files, which a reload may replace while sessions connect. */
#pragma once

#include "base/arena.h"
#include "store/store.h"

#include <pthread.h>

enum store_password {
    STORE_DATA_PASSWORD,
    STORE_SENTINEL_PASSWORD,
    STORE_PASSWORD_KINDS
};

struct store_passwords {
    char *url, *sentinel_user; /* whom they are for */
    pthread_mutex_t lock;
    char *current[STORE_PASSWORD_KINDS];
};

void store_passwords_init(struct store_passwords *passwords, const struct store_settings *settings);
void store_passwords_free(struct store_passwords *passwords);

/* For a new connection, on any thread: a copy in `arena`, or null if no file gives one. */
const char *store_copy_password(struct store *store, enum store_password kind, struct arena *arena);
