/* What each kind of store implements. store.c picks one by the URL's scheme, keeps the queue of
 * operations under way, and enforces their deadlines. */
#pragma once

#include "base/arena.h"
#include "base/timer.h"
#include "store/health.h"
#include "store/passwords.h"
#include "store/servers.h"

#define STORE_TIMED_OUT "timed out: no answer within the store's timeout"

/* What became of an operation that a driver was told to give up on. */
enum store_progress {
    STORE_NOT_LANDED, /* and it never will */
    STORE_MAY_HAVE_LANDED,
    STORE_COMPLETED /* its reply had arrived, and the driver has called store_complete() */
};

struct store_driver {
    bool (*check)(const struct store_settings *settings, struct error *error);
    struct store *(*open)(const struct store_settings *settings, struct error *error);
    void (*close)(struct store *store);
    struct store_session *(*session_new)(struct store *store, struct loop *loop);
    /* No operation is under way any more. */
    void (*session_free)(struct store_session *session);
    void (*submit)(struct store_session *session, struct store_op *op);
    /* The operation's time is up, or its session is ending. The driver drops every reference to
     * it, and store.c fails it. `timeout` is the message for the first case; the driver may
     * replace it with one that says more. */
    enum store_progress (*give_up)(struct store_op *op, struct error *timeout);
    /* Null unless the store has tables that someone else may have to create. */
    void (*schema)(const struct store_settings *settings, struct buffer *sql);
    /* Its server can lose acknowledged writes while the daemon lives on. Such a driver calls
     * store_note_server() and store_hold_if_recovering(). */
    bool may_forget;
    /* It calls store_copy_password() for each connection. */
    bool takes_new_passwords;
};

/* servers.c's own. */
struct store_watch {
    pthread_mutex_t lock;
    struct store_servers servers;
    bool is_on;
    _Atomic bool is_holding;
    _Atomic int64_t outage_ms;
};

/* A driver embeds these two, zeroed, in structs of its own; store.c fills them in. */
struct store {
    const struct store_driver *driver;
    int64_t timeout_ms;
    struct store_health health;
    struct store_watch watch;
    struct store_passwords passwords;
    struct history *history;
};

/* Operations that the driver has, and those that wait for their turn, oldest first. */
struct store_window {
    size_t most_ops, ops, bytes;
    struct list waiting;
};

enum {
    STORE_ID_BUCKETS = 1024
};

struct store_session {
    struct store *store;
    struct list ops;       /* all that the driver has, in order of deadline */
    struct timer deadline; /* expires no later than the oldest */
    struct list held;      /* they wait for recovery */
    struct timer hold_timer;
    /* Retries that crowd one id have a window of their own, so that other ids pass them. */
    struct store_window common, crowded;
    uint32_t ops_by_id[STORE_ID_BUCKETS];
    struct task refill;
    bool ending;
};

/* Null stays null. */
static inline const char *store_copy_setting(struct arena *arena, const char *text)
{
    return text ? arena_copy(arena, slice_of(text)).data : nullptr;
}

static inline bool store_op_writes(const struct store_op *op)
{
    return op->verb != STORE_GET && op->verb != STORE_SCAN;
}

/* These two are empty for a verb that has no use for them. */
static inline struct slice store_op_expected(const struct store_op *op)
{
    return op->verb == STORE_SWAP || op->verb == STORE_DELETE ? op->expected : (struct slice){};
}

static inline struct slice store_op_value(const struct store_op *op)
{
    return op->verb == STORE_SWAP || op->verb == STORE_INSERT ? op->value : (struct slice){};
}

/* Whether the operation writes, given its id's live value, or null. */
static inline bool store_op_applies(const struct store_op *op, const struct slice *value)
{
    if (!value)
        return op->verb == STORE_INSERT || (op->verb == STORE_SWAP && op->or_absent);
    return (op->verb == STORE_SWAP || op->verb == STORE_DELETE) &&
           slice_starts_with(*value, op->expected);
}

/* Names the primary that a connection leads to, before any operation takes effect on it. `id` is
 * the same for all daemons, and new whenever the server may have lost writes: after a restart or a
 * promotion. It is cheap to repeat. */
void store_note_server(struct store *store, uint64_t id);

/* For an operation that has not run, just before it is sent. If this returns true, the driver drops
 * every reference to it, and gets it again through `submit` later. */
bool store_hold_if_recovering(struct store_op *op);

/* How a driver ends an operation: measures it, logs a change of health, and calls `on_done`. */
void store_complete(struct store_op *op, const struct store_reply *reply);

/* Ends an operation as UNKNOWN if it is a write that `may_have_landed`, else as FAILED. */
void store_fail(struct store_op *op, bool may_have_landed, const char *failure);

extern const struct store_driver sqlite_driver, memory_driver, redis_driver, postgres_driver,
    plugin_driver;
