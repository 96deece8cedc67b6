/* What each kind of store implements. store.c picks one by the URL's scheme. */
#pragma once

#include "store/store.h"

struct store_driver {
    bool (*check)(const struct store_settings *settings, struct error *error);
    struct store *(*open)(const struct store_settings *settings, struct error *error);
    void (*close)(struct store *store);
    struct store_session *(*session_new)(struct store *store, struct loop *loop);
    void (*session_free)(struct store_session *session);
    void (*submit)(struct store_session *session, struct store_op *op);
};

/* A driver embeds these two, zeroed, in structs of its own; store.c fills them in. */
struct store {
    const struct store_driver *driver;
    _Atomic bool failing;
};

struct store_session {
    struct store *store;
};

/* How a driver ends an operation: measures it, logs a change of health, and calls `on_done`. */
void store_complete(struct store_op *op, const struct store_reply *reply);

/* Ends an operation as UNKNOWN if it is a write that `may_have_landed`, else as FAILED. */
void store_fail(struct store_op *op, bool may_have_landed, const char *failure);

extern const struct store_driver sqlite_driver, redis_driver, postgres_driver, plugin_driver;
