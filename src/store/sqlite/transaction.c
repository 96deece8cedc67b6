/* Functions that return an int return SQLite's result code. */
#include "store/sqlite/transaction.h"

#include <stdio.h>

enum {
    SCAN_ROWS = 256,
    LARGE_GROWTH = 4096,
    FOUND_BYTES = 2 << 20, /* all are held until the commit, so further calls wait for the next */
    SWEEP_ROWS = 256,
    SWEEP_BYTES = 4 << 20
};

/* Of SQL_FIND and SQL_SCAN. */
enum {
    COLUMN_POSITION,
    COLUMN_EXPIRES,
    COLUMN_VALUE,
    COLUMN_ID
};

struct transaction {
    struct database *database;
    int64_t now_ms;
    struct space space; /* measured at the first write that needs room */
    size_t writes, found_bytes;
    const char *refusal; /* if set, nothing may be written */
    bool refuses_large;
    bool is_committing;
};

static int remove_row(struct database *database, int64_t position)
{
    sqlite3_bind_int64(database->statements[SQL_DELETE], 1, position);
    return database_execute(database, SQL_DELETE);
}

static int put_row(struct transaction *transaction, const struct store_op *op, int64_t position)
{
    enum statement which = position ? SQL_UPDATE : SQL_INSERT;
    sqlite3_stmt *statement = transaction->database->statements[which];
    sqlite3_bind_int64(statement, 1, transaction->now_ms + op->ttl_ms);
    if (position)
        sqlite3_bind_int64(statement, 3, position);
    else
        sqlite3_bind_blob(statement, 3, op->id.bytes, STORE_ID_SIZE, SQLITE_STATIC);
    int code = sqlite3_bind_blob64(statement, 2, op->value.data, op->value.size, SQLITE_STATIC);
    return code == SQLITE_OK ? database_execute(transaction->database, which) : code;
}

/* Why a write cannot be made, or null. Refused here, it does not fail the rest of its batch. */
static const char *why_refused(struct transaction *transaction, const struct store_op *op,
                               size_t old_size)
{
    bool is_new = op->verb == STORE_INSERT;
    int64_t size = (int64_t)store_op_value(op).size + ROW_OVERHEAD - (int64_t)old_size;
    if (transaction->refusal || size <= 0)
        return transaction->refusal;
    struct space *space = &transaction->space;
    if (!space->refusal)
        *space = database_space(transaction->database);
    if (is_new && size > space->for_new)
        return space->refusal;
    /* Large results leave the last room to small ones. */
    bool is_large = size > LARGE_GROWTH;
    int64_t margin = is_large ? transaction->database->disk_reserve / 8 : 0;
    if (size + margin > space->for_growth || (is_large && transaction->refuses_large))
        return DISK_IS_FULL;
    space->for_new -= size;
    space->for_growth -= size;
    return nullptr;
}

/* `position` is that of the id's row, live or expired, or 0. `old_size` is the room that a live one
 * takes. */
static int apply(struct transaction *transaction, struct call *call, int64_t position,
                 size_t old_size)
{
    const char *refusal = why_refused(transaction, &call->op, old_size);
    if (refusal) {
        call_fail(call, false, refusal);
        return SQLITE_OK;
    }
    transaction->writes++;
    call->reply.result = STORE_APPLIED;
    return call->op.verb == STORE_DELETE ? remove_row(transaction->database, position)
                                         : put_row(transaction, &call->op, position);
}

static int run_on_id(struct transaction *transaction, struct call *call)
{
    const struct store_op *op = &call->op;
    sqlite3_stmt *find = transaction->database->statements[SQL_FIND];
    sqlite3_bind_blob(find, 1, op->id.bytes, STORE_ID_SIZE, SQLITE_STATIC);
    int64_t position = 0, remaining_ms = 0;
    if (sqlite3_step(find) == SQLITE_ROW) {
        position = sqlite3_column_int64(find, COLUMN_POSITION);
        remaining_ms = sqlite3_column_int64(find, COLUMN_EXPIRES) - transaction->now_ms;
    }

    bool is_live = remaining_ms > 0;
    struct slice value = is_live ? database_column(find, COLUMN_VALUE) : (struct slice){};
    size_t old_size = is_live ? value.size + ROW_OVERHEAD : 0;
    bool applies = store_op_applies(op, is_live ? &value : nullptr);
    call->reply.result = STORE_ABSENT;
    if (is_live && !applies) {
        call_set_current(call, value, remaining_ms);
        transaction->found_bytes += value.size;
    }
    int code = sqlite3_reset(find);
    return code == SQLITE_OK && applies ? apply(transaction, call, position, old_size) : code;
}

/* A query would read a large value whole, only for it to be cut. */
static int read_start(struct database *database, int64_t position,
                      char start[STORE_SCAN_VALUE_SIZE])
{
    sqlite3_blob *blob;
    int code =
        sqlite3_blob_open(database->connection, "main", "records", "value", position, 0, &blob);
    if (code == SQLITE_OK)
        code = sqlite3_blob_read(blob, start, STORE_SCAN_VALUE_SIZE, 0);
    sqlite3_blob_close(blob);
    return code;
}

static int add_scanned_row(struct transaction *transaction, struct call *call, sqlite3_stmt *scan)
{
    struct store_entry entry = {.remaining_ms = sqlite3_column_int64(scan, COLUMN_EXPIRES) -
                                                transaction->now_ms};
    struct slice id = database_column(scan, COLUMN_ID);
    if (entry.remaining_ms <= 0 || id.size != STORE_ID_SIZE)
        return SQLITE_OK;
    memcpy(entry.id.bytes, id.data, STORE_ID_SIZE);

    char start[STORE_SCAN_VALUE_SIZE];
    if (sqlite3_column_type(scan, COLUMN_VALUE) == SQLITE_NULL) {
        int64_t position = sqlite3_column_int64(scan, COLUMN_POSITION);
        int code = read_start(transaction->database, position, start);
        if (code != SQLITE_OK)
            return code;
        entry.value = (struct slice){start, sizeof start};
    } else {
        entry.value = database_column(scan, COLUMN_VALUE);
    }
    call_add_to_page(call, entry);
    return SQLITE_OK;
}

static int run_scan(struct transaction *transaction, struct call *call)
{
    int64_t position = INT64_MAX;
    if (!call_read_cursor(call, &position))
        return SQLITE_OK;

    sqlite3_stmt *scan = transaction->database->statements[SQL_SCAN];
    sqlite3_bind_int(scan, 1, STORE_SCAN_VALUE_SIZE);
    sqlite3_bind_int64(scan, 2, position);
    int code = SQLITE_OK, rows = 0;
    for (; code == SQLITE_OK && rows < SCAN_ROWS && sqlite3_step(scan) == SQLITE_ROW; rows++) {
        position = sqlite3_column_int64(scan, COLUMN_POSITION);
        code = add_scanned_row(transaction, call, scan);
    }
    call->reply.result = STORE_APPLIED;
    if (rows == SCAN_ROWS)
        snprintf(call->reply.next.text, STORE_CURSOR_SIZE, "%lld", (long long)position);
    transaction->found_bytes += call->reply.page_size * STORE_SCAN_VALUE_SIZE;
    int ending = sqlite3_reset(scan);
    return code == SQLITE_OK ? ending : code;
}

static int run_call(struct transaction *transaction, struct call *call)
{
    call_clear_reply(call);
    call->postponed = transaction->found_bytes > FOUND_BYTES;
    if (call->postponed)
        return SQLITE_OK;
    return call->op.verb == STORE_SCAN ? run_scan(transaction, call) : run_on_id(transaction, call);
}

/* Removes up to `max_rows` expired rows, and fewer if they are large. */
static int sweep(struct transaction *transaction, size_t max_rows, bool *more)
{
    sqlite3_stmt *expired = transaction->database->statements[SQL_EXPIRED];
    sqlite3_bind_int64(expired, 1, transaction->now_ms);
    int64_t positions[SWEEP_ROWS], bytes = 0;
    size_t count = 0;
    while ((*more = sqlite3_step(expired) == SQLITE_ROW) && count < max_rows &&
           count < SWEEP_ROWS && bytes < SWEEP_BYTES) {
        positions[count++] = sqlite3_column_int64(expired, 0);
        bytes += sqlite3_column_int64(expired, 1);
        struct slice id = database_column(expired, 2);
        if (id.size == STORE_ID_SIZE)
            prefetch_id(&transaction->database->prefetch, (const struct store_id *)id.data);
    }
    int code = sqlite3_reset(expired);
    transaction->writes += count;
    for (size_t i = 0; code == SQLITE_OK && i < count; i++)
        code = remove_row(transaction->database, positions[i]);
    return code;
}

static struct transaction transaction_for(struct database *database)
{
    prefetch_decide(&database->prefetch);
    return (struct transaction){.database = database,
                                .now_ms = timeline_now_ms(&database->timeline)};
}

static int commit(struct transaction *transaction)
{
    struct database *database = transaction->database;
    transaction->is_committing = true;
    return transaction->writes
               ? database_commit(database, timeline_mark_is_old(&database->timeline))
               : database_execute(database, SQL_COMMIT);
}

/* True if a second try may go better: after a checkpoint the log starts over, in space that it
 * already has. */
static bool roll_back(struct database *database, int code)
{
    database_roll_back(database);
    if (code != SQLITE_FULL)
        return false;
    database->wants_checkpoint = true;
    database_checkpoint(database);
    return true;
}

/* After a failed transaction: its writes fail, and the other calls, which may have seen those
 * writes, are read again. So a store that cannot write still replies from what it holds. */
static void retry_reads(struct transaction *transaction, struct list *calls, bool may_have_landed)
{
    transaction->found_bytes = 0;
    LIST_EACH(link, calls) {
        struct call *call = CONTAINER_OF(link, struct call, link);
        bool wrote = store_op_writes(&call->op) && call->reply.result == STORE_APPLIED;
        if (wrote || run_call(transaction, call) != SQLITE_OK)
            call_fail(call, wrote && may_have_landed, transaction->refusal);
    }
}

/* A swap or a removal follows a claim, which has read the same pages. */
static void prefetch_calls(struct database *database, struct list *calls)
{
    LIST_EACH(link, calls) {
        const struct store_op *op = &CONTAINER_OF(link, struct call, link)->op;
        if (op->verb == STORE_INSERT || op->verb == STORE_GET)
            prefetch_id(&database->prefetch, &op->id);
    }
}

static int run_calls(struct transaction *transaction, struct list *calls)
{
    prefetch_calls(transaction->database, calls);
    int code = database_execute(transaction->database, SQL_BEGIN);
    LIST_EACH(link, calls)
        if (code == SQLITE_OK)
            code = run_call(transaction, CONTAINER_OF(link, struct call, link));

    /* Each write pays for one removal, so sweeping keeps up with any load, at no extra sync. */
    bool more;
    if (code == SQLITE_OK && transaction->writes)
        code = sweep(transaction, transaction->writes, &more);
    return code == SQLITE_OK ? commit(transaction) : code;
}

void transaction_run(struct database *database, struct list *calls, const char *refusal)
{
    struct transaction transaction;
    int code, tries = 0;
    /* On a full disk: again after a checkpoint, and then without the large values. */
    do {
        transaction = transaction_for(database);
        transaction.refusal = refusal;
        transaction.refuses_large = tries == 2;
        code = run_calls(&transaction, calls);
        if (code == SQLITE_OK)
            return;
    } while (roll_back(database, code) && ++tries < 3);

    transaction.refusal = refusal ? refusal : sqlite3_errstr(code);
    /* A full disk stops the log short of its commit record; a failed sync may not have. */
    retry_reads(&transaction, calls, transaction.is_committing && code != SQLITE_FULL);
}

bool transaction_sweep(struct database *database)
{
    /* On a full disk, the log may have room for only a few removals at a time. */
    for (size_t max_rows = SWEEP_ROWS; max_rows; max_rows /= 4) {
        struct transaction transaction = transaction_for(database);
        bool more = false;
        int code = database_execute(database, SQL_BEGIN);
        if (code == SQLITE_OK)
            code = sweep(&transaction, max_rows, &more);
        if (code == SQLITE_OK)
            code = commit(&transaction);
        if (code == SQLITE_OK)
            return more;
        if (!roll_back(database, code))
            break;
    }
    return false;
}
