/* The one connection behind `sqlite:`. After opening, only its thread uses it. */
#pragma once

#include "base/error.h"
#include "store/health.h"
#include "store/sqlite/files.h"
#include "store/sqlite/prefetch.h"
#include "store/sqlite/timeline.h"

#include <sqlite3.h>
#include <stdint.h>

enum {
    ROW_OVERHEAD = 80 /* id, expiry and index entries */
};

enum statement {
    SQL_BEGIN,
    SQL_COMMIT,
    SQL_ROLLBACK,
    SQL_FIND,
    SQL_INSERT,
    SQL_UPDATE,
    SQL_DELETE,
    SQL_SCAN,
    SQL_EXPIRED,
    SQL_LIVE,
    SQL_REPLACE,
    SQL_READ_MARK,
    SQL_WRITE_MARK,
    SQL_PAGES,
    SQL_FREE_PAGES,
    SQL_COUNT
};

struct database {
    sqlite3 *connection;
    sqlite3_stmt *statements[SQL_COUNT];
    char *path;
    struct watched_file file, log;
    struct timeline timeline;
    struct prefetch prefetch;
    int64_t max_size;
    int64_t page_size;
    int64_t disk_reserve; /* that new records leave free; 0 if there is no disk to measure */
    bool wants_checkpoint;
};

/* Creates the file and its folder if need be, and locks out other processes. */
struct database *database_open(const char *path, int64_t max_size, struct error *error);
void database_close(struct database *database);

/* Runs a statement that returns no rows. Returns SQLite's result code. */
int database_execute(struct database *database, enum statement statement);

/* Valid until the query moves on. */
struct slice database_column(sqlite3_stmt *query, int column);

/* If a transaction is open. */
void database_roll_back(struct database *database);

/* Ends a transaction that has written, and saves the timeline with it if asked. Returns SQLITE_FULL
 * unless the file has room for all that is in the log. */
int database_commit(struct database *database, bool with_mark);

/* In a transaction of its own. If that fails, the next write saves it. */
void database_save_timeline(struct database *database);

/* In bytes. Either may be negative. */
struct space {
    int64_t for_new, for_growth;
    const char *refusal; /* what to say to a new record that needs more */
};

#define DISK_IS_FULL "its disk " STORE_IS_FULL

struct space database_space(struct database *database);

/* Moves the write-ahead log into the file, if that is wanted. */
void database_checkpoint(struct database *database);

/* Does so at once, and starts a new log under the usual name. */
bool database_renew_log(struct database *database, struct error *error);
