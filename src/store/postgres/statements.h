/* The SQL of the PostgreSQL store. It names no prepared statement and changes no setting beyond a
 * transaction, so it passes through any pooler. */
#pragma once

#include "base/arena.h"

enum {
    /* PostgreSQL would cut a longer name, and two prefixes could share a table. */
    POSTGRES_MAX_PREFIX = 63 - (sizeof "_records_expiry" - 1),
    POSTGRES_SCHEMA_STATEMENTS = 3,
    POSTGRES_SCAN_ROWS = 256,
    POSTGRES_LARGE_VALUE = 4096
};

/* The columns that `apply` and `scan` return. */
enum {
    POSTGRES_ID, /* an operation's number, from 1; or a scanned row's id */
    POSTGRES_VALUE,
    POSTGRES_REMAINING,
    /* Only `apply` has the rest. It returns the last two even for an empty batch. */
    POSTGRES_RESULT, /* "applied" (or would be), "found", "absent", "locked" or "later" */
    POSTGRES_SERVER,
    POSTGRES_LACKING /* the privileges that recording needs and the role has not */
};

struct postgres_statements {
    const char *table; /* quoted */
    const char *schema[POSTGRES_SCHEMA_STATEMENTS];
    /* Takes arrays of verbs, ids, expected starts, values and lifetimes; whether it may write; how
     * many milliseconds it may wait for a lock; whether it then skips the row, or fails; the id of
     * the server that it is meant for; and `table`. It writes nothing on another server, or while a
     * privilege is lacking. */
    const char *apply;
    /* The same, but large values that are found are left for "later": all, or those past 1 MiB. */
    const char *apply_small, *apply_many;
    /* Takes the id to start after. Returns expired rows too, so that its work is bounded. */
    const char *scan;
    /* Returns whether there may be more to remove. */
    const char *sweep;
};

/* The texts live in `arena`. */
struct postgres_statements postgres_statements_for(const char *prefix, struct arena *arena);
