/* A store keeps opaque values under ids until they expire, by its own clock. It knows nothing
 * about idempotency. */
#pragma once

#include "base/buffer.h"
#include "base/loop.h"

#define STORE_STOPPING "the daemon is stopping"

enum {
    STORE_ID_SIZE = 16
};

struct store_id {
    uint8_t bytes[STORE_ID_SIZE];
};

static inline bool store_id_equal(const struct store_id *a, const struct store_id *b)
{
    return memcmp(a, b, sizeof *a) == 0;
}

/* For a table of up to 2^32 buckets. A random seed keeps clients from choosing one. */
static inline size_t store_id_bucket(const struct store_id *id, uint64_t seed, size_t count)
{
    uint64_t word;
    memcpy(&word, id, sizeof word);
    return (word * (seed | 1) >> 32) * count >> 32;
}

enum {
    STORE_REPLICAS_AUTO = -1
};

/* [store]. Unset strings are null. store_open() copies what it keeps. */
struct store_settings {
    const char *url; /* any path in it is absolute */
    const char *password, *sentinel_user, *sentinel_password;
    const char *ca_file;
    const char *prefix;
    int64_t timeout_ms;
    int64_t max_size; /* 0 for the store's default */
    int64_t replicas;
    bool allow_eviction;
    bool create_schema;
    bool is_previous; /* for the log */
};

enum store_verb {
    /* Writes `value` if the id is free: APPLIED. Otherwise FOUND, also when the store is full. */
    STORE_INSERT,
    /* Writes `value` if the current value starts with `expected`, or if the id is free and
     * `or_absent` is set: APPLIED. Otherwise FOUND or ABSENT. */
    STORE_SWAP,
    /* Removes a value that starts with `expected`: APPLIED. Otherwise FOUND or ABSENT. */
    STORE_DELETE,
    /* FOUND or ABSENT. */
    STORE_GET,
    /* One page of the live values: APPLIED. A value that lives through the whole scan appears at
     * least once. */
    STORE_SCAN
};

enum store_result {
    STORE_APPLIED, /* and as durable as this store gets */
    STORE_FOUND,   /* nothing changed; see `current` */
    STORE_ABSENT,  /* nothing changed */
    STORE_FAILED,  /* nothing changed, and this operation never will change anything */
    STORE_UNKNOWN  /* a write that may have been applied, or may yet be */
};

enum {
    STORE_LIFETIME_UNTOLD = -1,
    STORE_CURSOR_SIZE = 64,
    STORE_SCAN_VALUE_SIZE = 2048
};

struct store_entry {
    struct store_id id;
    struct slice value; /* a scan may cut it to STORE_SCAN_VALUE_SIZE */
    /* Read together with the value. Only GET and SCAN have to tell. */
    int64_t remaining_ms;
};

/* Printable text that only the store understands. Empty at a scan's start, and at its end. */
struct store_cursor {
    char text[STORE_CURSOR_SIZE];
};

/* Everything in a reply is borrowed for the length of the callback. */
struct store_reply {
    enum store_result result;
    struct store_entry current;
    const char *failure; /* for FAILED and UNKNOWN; free of secrets */
    int64_t outage_ms;   /* when leases last could not be renewed, by clock_ms(); or 0 */

    const struct store_entry *page; /* may be empty before the end */
    size_t page_size;
    struct store_cursor next;
};

/* The caller owns the operation and the bytes it points to, and leaves both alone until `on_done`.
 * From then on the store touches neither, even if it gave up on a write that is still under way. */
struct store_op {
    enum store_verb verb;
    struct store_id id;
    struct slice expected, value;
    int64_t ttl_ms;
    bool or_absent;
    bool must_be_fresh;      /* a GET fails rather than read from a server that has been replaced */
    bool skips_lifetime;     /* a GET need not tell it */
    bool waits_for_recovery; /* see servers.h; such a wait may outlast the timeout */
    bool is_background;      /* it counts neither in metrics nor for the logged health */
    const struct store_cursor *cursor;
    /* Comes exactly once, on the session's loop, never inline, within the store's timeout. It may
     * submit again or free the operation. */
    void (*on_done)(struct store_op *op, const struct store_reply *reply);

    /* The store's own. */
    struct store_session *session;
    int64_t started_us, deadline_ms;
    struct list in_session;
    struct store_window *window; /* null while it is held */
    bool is_sent;
    union {
        void *call;
        struct list link;
    } driver;
};

/* Shared by all threads. */
struct store;
/* One loop's connection to the store. */
struct store_session;

/* Checks the URL and what goes with it, without touching the store. */
bool store_check(const struct store_settings *settings, struct error *error);

/* Appends the SQL that creates the store's tables. Fails for a store that needs none. */
bool store_schema(const struct store_settings *settings, struct buffer *sql, struct error *error);

/* Succeeds while a server is down; sessions keep trying. */
struct store *store_open(const struct store_settings *settings, struct error *error);

/* New connections log in with the passwords in `settings`; open ones stay. Only for the thread that
 * opened the store. False, with nothing changed, if they differ and need a restart: because they go
 * with another URL or user, or the store is a plugin. */
bool store_set_passwords(struct store *store, const struct store_settings *settings);

/* After the last session has ended. */
void store_close(struct store *store);

/* Those that are open. */
struct stores {
    struct store *current, *previous; /* the second is null except during a move */
};

/* A store carries the history of writes to it, for those who keep that. Null at first. */
struct history;
void store_set_history(struct store *store, struct history *history);
struct history *store_history(const struct store_session *session);

struct store_session *store_session_new(struct store *store, struct loop *loop);

/* Operations that are still under way complete first, from inside this call: as FAILED or
 * UNKNOWN, unless their result has arrived. Their callbacks must not submit more. Not to be called
 * from an `on_done`. */
void store_session_free(struct store_session *session);

/* True inside store_session_free(). */
bool store_session_is_ending(const struct store_session *session);

int64_t store_timeout_ms(const struct store_session *session);

/* Only so many operations are with the driver at once. The others wait, and their time runs. */
void store_submit(struct store_session *session, struct store_op *op);
