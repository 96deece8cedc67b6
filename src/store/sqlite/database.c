#include "store/sqlite/database.h"

#include "base/memory.h"

#include <errno.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statvfs.h>

enum {
    APPLICATION_ID = 0x6964656d, /* "idem" */
    SCHEMA_VERSION = 1,
    MAX_LOG_SIZE = 8 << 20,
    FILE_GROWTH = 64 << 10,
    DISK_RESERVE = 64 << 20
};

/* Rows lie in order of arrival, and so nearly in order of expiry. That leaves one page at a random
 * place to write for each record, in the narrow index of ids, however many records there are. */
static const char schema[] =
    "BEGIN;"
    "CREATE TABLE records (position INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE,"
    "                      expires_ms INTEGER NOT NULL, value BLOB NOT NULL);"
    "CREATE INDEX records_by_expiry ON records (expires_ms);"
    "PRAGMA application_id = %d; PRAGMA user_version = %d;"
    "COMMIT";

static const char tuning[] = "PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;"
                             "PRAGMA cache_size = -4096;"
                             "PRAGMA secure_delete = FAST; PRAGMA temp_store = MEMORY";

static const char *const statement_texts[SQL_COUNT] = {
    [SQL_BEGIN] = "BEGIN",
    [SQL_COMMIT] = "COMMIT",
    [SQL_ROLLBACK] = "ROLLBACK",
    [SQL_FIND] = "SELECT position, expires_ms, value FROM records WHERE id = ?",
    [SQL_INSERT] = "INSERT OR FAIL INTO records (expires_ms, value, id) VALUES (?, ?, ?)",
    [SQL_UPDATE] = "UPDATE OR FAIL records SET expires_ms = ?, value = ? WHERE position = ?",
    [SQL_DELETE] = "DELETE FROM records WHERE position = ?",
    /* Newest first, so that new records cannot keep a scan from ending. */
    [SQL_SCAN] = ("SELECT position, expires_ms, iif(length(value) <= ?1, value, NULL), id"
                  " FROM records WHERE position < ?2 ORDER BY position DESC"),
    [SQL_EXPIRED] = ("SELECT position, length(value), id FROM records WHERE expires_ms <= ?"
                     " ORDER BY expires_ms"),
    [SQL_LIVE] = ("SELECT expires_ms, value, id FROM records WHERE position > 0 AND +expires_ms > ?"
                  " ORDER BY position"),
    [SQL_REPLACE] = "REPLACE INTO records (expires_ms, value, id) VALUES (?, ?, ?)",
    /* The timeline's mark is a row that never expires, under an id that no record can have. */
    [SQL_READ_MARK] = "SELECT value FROM records WHERE position = 0",
    [SQL_WRITE_MARK] = ("INSERT INTO records VALUES (0, x'', 1 << 62, ?)"
                        " ON CONFLICT (position) DO UPDATE SET value = excluded.value"),
    [SQL_PAGES] = "PRAGMA page_count",
    [SQL_FREE_PAGES] = "PRAGMA freelist_count",
};

/* SQLite gives its log the mode of the file. */
static bool create_privately(char *path, struct error *error)
{
    for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        bool made = mkdir(path, 0700) == 0 || errno == EEXIST ||
                    error_set(error, "cannot create %s: %s", path, strerror(errno));
        *slash = '/';
        if (!made)
            return false;
    }
    return mknod(path, S_IFREG | 0600, 0) == 0 || errno == EEXIST ||
           error_set(error, "%s", strerror(errno));
}

static bool explain(const struct database *database, struct error *error)
{
    int code = sqlite3_errcode(database->connection);
    int cause = sqlite3_system_errno(database->connection);
    if (code == SQLITE_BUSY)
        return error_set(error, "it is in use by another process. One file serves one daemon; "
                                "several daemons share Redis or PostgreSQL");
    return error_set(error, "%s",
                     code == SQLITE_CANTOPEN && cause ? strerror(cause)
                                                      : sqlite3_errmsg(database->connection));
}

static bool run_script(struct database *database, const char *script, struct error *error)
{
    return sqlite3_exec(database->connection, script, nullptr, nullptr, nullptr) == SQLITE_OK ||
           explain(database, error);
}

/* -1 if it cannot be read. */
static int64_t read_number(sqlite3_stmt *query)
{
    int64_t number = sqlite3_step(query) == SQLITE_ROW ? sqlite3_column_int64(query, 0) : -1;
    sqlite3_reset(query);
    return number;
}

static int64_t query_number(struct database *database, const char *text)
{
    sqlite3_stmt *query = nullptr;
    sqlite3_prepare_v2(database->connection, text, -1, &query, nullptr);
    int64_t number = read_number(query);
    sqlite3_finalize(query);
    return number;
}

static bool create_schema(struct database *database, struct error *error)
{
    char *script = memory_check(sqlite3_mprintf(schema, APPLICATION_ID, SCHEMA_VERSION));
    bool created = run_script(database, script, error);
    sqlite3_free(script);
    return created;
}

static bool check_schema(struct database *database, struct error *error)
{
    if (query_number(database, "PRAGMA application_id") != APPLICATION_ID)
        return error_set(error, "it is some other program's database");
    int64_t version = query_number(database, "PRAGMA user_version");
    return version == SCHEMA_VERSION ||
           error_set(error, "it has schema version %lld, and this idemproxy reads version %d",
                     (long long)version, SCHEMA_VERSION);
}

static int on_commit(void *argument, sqlite3 *, const char *, int log_pages)
{
    struct database *database = argument;
    int64_t size = log_pages * database->page_size;
    /* A small disk has no room for a long log. */
    database->wants_checkpoint =
        size >= MAX_LOG_SIZE || (database->disk_reserve && size >= database->disk_reserve / 4);
    return SQLITE_OK;
}

/* New records stop short of the disk's end, because recording the results of admitted ones and
 * removing expired ones take space too. */
static int64_t reserve_for(const char *path)
{
    struct statvfs disk;
    if (statvfs(path, &disk) != 0)
        return 0;
    int64_t quarter = (int64_t)(disk.f_blocks * disk.f_frsize / 4);
    return quarter < DISK_RESERVE ? quarter : DISK_RESERVE;
}

static void resume_timeline(struct database *database)
{
    sqlite3_stmt *query = database->statements[SQL_READ_MARK];
    timeline_start(&database->timeline,
                   sqlite3_step(query) == SQLITE_ROW ? database_column(query, 0) : SLICE(""));
    sqlite3_reset(query);
    database_save_timeline(database);
}

static int64_t bytes_in(struct database *database, enum statement page_count)
{
    return read_number(database->statements[page_count]) * database->page_size;
}

/* Gives back the room that was allocated for a commit that never came. The log may need it. */
static void trim_file(struct database *database)
{
    int64_t size = bytes_in(database, SQL_PAGES);
    file_accept_change(&database->file);
    if (size <= 0 || database->file.size < size + FILE_GROWTH)
        return;
    sqlite3_file *file;
    sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_FILE_POINTER, (void *)&file);
    file->pMethods->xTruncate(file, size);
    file_accept_change(&database->file);
}

static bool watch_files(struct database *database, struct error *error)
{
    const char *log = sqlite3_filename_wal(sqlite3_db_filename(database->connection, "main"));
    database->file.rests = true;
    if (!file_watch(&database->file, database->path) || !file_watch(&database->log, log))
        return error_set(error, "%s", strerror(errno));
    trim_file(database);
    return true;
}

static bool set_up(struct database *database, struct error *error)
{
    if (!create_privately(database->path, error))
        return false;
    if (sqlite3_open_v2(database->path, &database->connection,
                        SQLITE_OPEN_READWRITE | SQLITE_OPEN_NOMUTEX, nullptr) != SQLITE_OK)
        return explain(database, error);
    if (sqlite3_db_readonly(database->connection, "main"))
        return error_set(error, "this user may not write to it");

    /* The lock is held from here on, which also spares each transaction its system calls. */
    if (!run_script(database, "PRAGMA locking_mode = EXCLUSIVE; BEGIN EXCLUSIVE; COMMIT", error))
        return false;
    bool is_new = query_number(database, "SELECT count(*) FROM sqlite_schema") == 0;
    if (!(is_new || check_schema(database, error)) || !run_script(database, tuning, error) ||
        (is_new && !create_schema(database, error)))
        return false;

    for (int i = 0; i < SQL_COUNT; i++)
        if (sqlite3_prepare_v3(database->connection, statement_texts[i], -1,
                               SQLITE_PREPARE_PERSISTENT, &database->statements[i],
                               nullptr) != SQLITE_OK)
            return explain(database, error);
    database->page_size = query_number(database, "PRAGMA page_size");
    database->disk_reserve = reserve_for(database->path);
    /* Takes the place of automatic checkpoints, which would hold up a commit's replies. */
    sqlite3_wal_hook(database->connection, on_commit, database);
    /* Without this, SQLite ignores requests to allocate room. */
    sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_CHUNK_SIZE,
                         &(int){FILE_GROWTH});
    resume_timeline(database);
    int64_t root = query_number(database, "SELECT rootpage FROM sqlite_schema"
                                          " WHERE name = 'sqlite_autoindex_records_1'");
    prefetch_open(&database->prefetch, database->path, (uint32_t)root, (size_t)database->page_size);
    return watch_files(database, error);
}

struct database *database_open(const char *path, int64_t max_size, struct error *error)
{
    struct database *database = memory_zeroed(sizeof *database);
    database->path = memory_check(strdup(path));
    database->max_size = max_size;
    if (set_up(database, error))
        return database;
    error_set(error, "cannot open the store %s: %s", path, error->text);
    database_close(database);
    return nullptr;
}

void database_close(struct database *database)
{
    for (int i = 0; i < SQL_COUNT; i++)
        sqlite3_finalize(database->statements[i]);
    sqlite3_close(database->connection);
    prefetch_close(&database->prefetch);
    free(database->path);
    free(database);
}

int database_execute(struct database *database, enum statement statement)
{
    sqlite3_step(database->statements[statement]);
    return sqlite3_reset(database->statements[statement]);
}

struct slice database_column(sqlite3_stmt *query, int column)
{
    const char *data = sqlite3_column_blob(query, column);
    return (struct slice){data, (size_t)sqlite3_column_bytes(query, column)};
}

void database_roll_back(struct database *database)
{
    if (!sqlite3_get_autocommit(database->connection))
        database_execute(database, SQL_ROLLBACK);
}

static int write_mark(struct database *database)
{
    char text[TIMELINE_MARK_SIZE];
    struct slice mark = timeline_mark(&database->timeline, text);
    int code = sqlite3_bind_blob64(database->statements[SQL_WRITE_MARK], 1, mark.data, mark.size,
                                   SQLITE_STATIC);
    return code == SQLITE_OK ? database_execute(database, SQL_WRITE_MARK) : code;
}

/* A log that does not fit into the file can never start over, and on a full disk nothing could be
 * written again, not even a removal. So the file grows first. */
static bool allocate_file(struct database *database)
{
    sqlite3_int64 size = bytes_in(database, SQL_PAGES);
    if (size <= database->file.size)
        return true;
    int code = sqlite3_file_control(database->connection, "main", SQLITE_FCNTL_SIZE_HINT, &size);
    file_accept_change(&database->file);
    return code == SQLITE_OK;
}

int database_commit(struct database *database, bool with_mark)
{
    int code = with_mark ? write_mark(database) : SQLITE_OK;
    if (code == SQLITE_OK)
        code = allocate_file(database) ? database_execute(database, SQL_COMMIT) : SQLITE_FULL;
    if (code == SQLITE_OK && with_mark)
        timeline_note_saved(&database->timeline);
    return code;
}

void database_save_timeline(struct database *database)
{
    if (database_execute(database, SQL_BEGIN) != SQLITE_OK ||
        database_commit(database, true) != SQLITE_OK)
        database_roll_back(database);
}

/* Results may use the reserve, but for a last part that the log needs. */
static struct space space_on_disk(struct database *database, int64_t reusable)
{
    struct statvfs disk;
    if (!database->disk_reserve || statvfs(database->path, &disk) != 0)
        return (struct space){INT64_MAX, INT64_MAX, DISK_IS_FULL};
    int64_t available = (int64_t)(disk.f_bavail * disk.f_frsize);
    return (struct space){.for_new = reusable + available - database->disk_reserve,
                          .for_growth = reusable + MAX(available - database->disk_reserve / 16, 0),
                          .refusal = DISK_IS_FULL};
}

struct space database_space(struct database *database)
{
    int64_t reusable = bytes_in(database, SQL_FREE_PAGES);
    struct space space = space_on_disk(database, reusable);
    if (!database->max_size)
        return space;
    int64_t left = database->max_size - bytes_in(database, SQL_PAGES) + reusable;
    if (left < space.for_new)
        return (struct space){left, space.for_growth, STORE_IS_AT_MAX_SIZE};
    return space;
}

void database_checkpoint(struct database *database)
{
    if (!database->wants_checkpoint)
        return;
    /* One that fails loses nothing, and the next commit asks for another. */
    database->wants_checkpoint = false;
    /* The log keeps its room for reuse, unless a burst has made it eat into the reserve. */
    file_check(&database->log);
    bool is_bloated = database->log.size > database->disk_reserve / 2;
    sqlite3_wal_checkpoint_v2(database->connection, nullptr,
                              is_bloated ? SQLITE_CHECKPOINT_TRUNCATE : SQLITE_CHECKPOINT_PASSIVE,
                              nullptr, nullptr);
    trim_file(database);
    file_accept_change(&database->log);
}

/* Unlike closing and opening, this keeps the lock. The read opens the log. */
bool database_renew_log(struct database *database, struct error *error)
{
    bool renewed = run_script(database,
                              "PRAGMA journal_mode = MEMORY; PRAGMA journal_mode = WAL;"
                              "PRAGMA user_version",
                              error);
    file_accept_change(&database->file);
    return renewed && watch_files(database, error);
}
