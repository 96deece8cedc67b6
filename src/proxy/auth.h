/* The step that asks `auth_url` who is calling. A worker's requests that need the same question
 * share it: one asks, and the others follow. */
#pragma once

#include "base/list.h"
#include "identity/hash.h"

struct exchange;

struct auth {
    struct sha256 question, user;
    bool has_user;
    struct list link;      /* among the worker's askers, or among its asker's followers */
    struct list followers; /* of an asker */
    bool is_asker;
};

/* One worker's. Zeroed, it is empty. */
struct askers {
    struct list buckets[256]; /* by the question's first byte */
};

/* Takes the user from the cache, if it is there. */
void auth_recall(struct exchange *exchange);

void auth_begin(struct exchange *exchange);

/* Leaves the step. Any followers ask for themselves. */
void auth_stop(struct exchange *exchange);
