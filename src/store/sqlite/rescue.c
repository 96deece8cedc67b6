#include "store/sqlite/rescue.h"

#include "base/clock.h"
#include "base/log.h"

#include <unistd.h>

enum {
    RETRY_INTERVAL_MS = 1000,
    BYTES_PER_COMMIT = 1 << 20,
    COPIED_COLUMNS = 3,
    COPIED_VALUE = 1
};

/* Commits once it has copied enough. Returns SQLITE_ROW if there may be more. */
static int copy_some(sqlite3_stmt *rows, struct database *to)
{
    int code = database_execute(to, SQL_BEGIN), step = SQLITE_ROW;
    for (int64_t bytes = 0; code == SQLITE_OK && bytes < BYTES_PER_COMMIT &&
                            (step = sqlite3_step(rows)) == SQLITE_ROW;) {
        for (int i = 0; code == SQLITE_OK && i < COPIED_COLUMNS; i++)
            code = sqlite3_bind_value(to->statements[SQL_REPLACE], i + 1,
                                      sqlite3_column_value(rows, i));
        if (code == SQLITE_OK)
            code = database_execute(to, SQL_REPLACE);
        bytes += sqlite3_column_bytes(rows, COPIED_VALUE) + ROW_OVERHEAD;
    }
    if (code == SQLITE_OK)
        code = database_commit(to, true);
    database_checkpoint(to);
    return code == SQLITE_OK ? step : code;
}

static bool copy_records(struct database *from, struct database *to, struct error *error)
{
    to->timeline = from->timeline;
    sqlite3_stmt *rows = from->statements[SQL_LIVE];
    sqlite3_bind_int64(rows, 1, timeline_now_ms(&from->timeline));
    int code;
    while ((code = copy_some(rows, to)) == SQLITE_ROW) {
    }
    sqlite3_reset(rows);
    return code == SQLITE_DONE || error_set(error, "%s", sqlite3_errstr(code));
}

/* Whatever is at the path now keeps its other records, and is left alone if it is not ours. */
static bool move_to_new_file(struct database **database, struct error *error)
{
    struct database *old = *database;
    /* Another file must not meet this one's log, and closing must not remove the other's. */
    sqlite3_db_config(old->connection, SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, 1, nullptr);
    sqlite3_wal_checkpoint(old->connection, nullptr);
    file_accept_change(&old->file);
    if (file_check(&old->log) != FILE_GONE)
        unlink(old->log.path);

    struct database *fresh = database_open(old->path, old->max_size, error);
    if (!fresh)
        return false;
    bool copied = copy_records(old, fresh, error);
    database_close(copied ? old : fresh);
    *database = copied ? fresh : old;
    return copied;
}

static void attempt(struct rescue *rescue, struct database **database, bool is_only_log)
{
    struct error error;
    const char *suffix = is_only_log ? "-wal" : "";
    if (is_only_log ? database_renew_log(*database, &error) : move_to_new_file(database, &error)) {
        log_warn("%s%s was removed or replaced while in use; the records have been put back",
                 (*database)->path, suffix);
        *rescue = (struct rescue){};
        return;
    }
    bool is_news = !rescue->failure.text[0];
    error_set(&rescue->failure,
              "%s%s was removed or replaced, and a restart would lose its records. They cannot be "
              "put back yet: %s",
              (*database)->path, suffix, error.text);
    if (is_news)
        log_error("%s", rescue->failure.text);
    rescue->next_attempt_ms = clock_ms() + RETRY_INTERVAL_MS;
}

const char *rescue_if_needed(struct rescue *rescue, struct database **database)
{
    if (rescue->is_hopeless)
        return rescue->failure.text;

    enum file_state file = file_check(&(*database)->file), log = file_check(&(*database)->log);
    if (file == FILE_CUT || log == FILE_CUT) {
        rescue->is_hopeless = true;
        error_set(&rescue->failure,
                  "%s%s was truncated or overwritten while in use, and records are lost. New keys "
                  "are refused until a restart",
                  (*database)->path, file == FILE_CUT ? "" : "-wal");
        log_error("%s", rescue->failure.text);
    } else if (file == FILE_IN_PLACE && log == FILE_IN_PLACE) {
        rescue->failure.text[0] = '\0';
    } else if (!rescue->failure.text[0] || clock_ms() >= rescue->next_attempt_ms) {
        attempt(rescue, database, file == FILE_IN_PLACE);
    }
    return rescue->failure.text[0] ? rescue->failure.text : nullptr;
}
