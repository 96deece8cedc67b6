/* The operator's secrets, from `secret_file`. Without any, a secret of zeros with the id 0 stands
 * in, so that sealing has one path. */
#pragma once

#include "identity/hash.h"

enum {
    SECRET_MIN_LENGTH = 32
};

struct secret {
    struct sha256 key;
    uint32_t id; /* by which a record names it */
};

struct secrets {
    struct secret *items;
    size_t count;
};

struct secret secret_from_text(struct slice text);

/* The one that seals. */
const struct secret *secrets_first(const struct secrets *secrets);

/* Null if there is none with that id. */
const struct secret *secrets_find(const struct secrets *secrets, uint32_t id);
