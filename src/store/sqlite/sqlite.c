/* The `sqlite:` store. */
#include "base/clock.h"
#include "base/log.h"
#include "store/sqlite/rescue.h"
#include "store/sqlite/transaction.h"
#include "store/threaded.h"

enum {
    MAX_BATCH = 256,
    SWEEP_INTERVAL_MS = 1000,
    BACKLOG_INTERVAL_MS = 10
};

/* The store's thread. */
struct keeper {
    struct database *database;
    struct rescue rescue;
    bool used; /* since the last sweep */
    bool holds_cache;
    int64_t next_sweep_ms;
};

static const char *why_not_durable(struct keeper *keeper)
{
    return rescue_if_needed(&keeper->rescue, &keeper->database);
}

static bool has_writes(struct list *calls)
{
    LIST_EACH(link, calls)
        if (store_op_writes(&CONTAINER_OF(link, struct call, link)->op))
            return true;
    return false;
}

static void doubt_writes(struct list *calls, const char *failure)
{
    LIST_EACH(link, calls) {
        struct call *call = CONTAINER_OF(link, struct call, link);
        if (store_op_writes(&call->op) && call->reply.result == STORE_APPLIED)
            call_fail(call, true, failure);
    }
}

static void run(void *context, struct list *calls)
{
    struct keeper *keeper = context;
    keeper->used = keeper->holds_cache = true;
    bool writes = has_writes(calls);
    const char *refusal = writes ? why_not_durable(keeper) : nullptr;
    transaction_run(keeper->database, calls, refusal);
    /* The files may have gone during the sync. */
    if (writes && !refusal && (refusal = why_not_durable(keeper)))
        doubt_writes(calls, refusal);
}

static void release_cache_if_idle(struct keeper *keeper)
{
    if (keeper->holds_cache && !keeper->used) {
        sqlite3_db_release_memory(keeper->database->connection);
        keeper->holds_cache = false;
    }
    keeper->used = false;
}

/* True if there is more to sweep. */
static bool tidy_up(struct keeper *keeper)
{
    if (why_not_durable(keeper))
        return false;
    if (timeline_has_stepped(&keeper->database->timeline))
        database_save_timeline(keeper->database);
    return transaction_sweep(keeper->database);
}

static int64_t maintain(void *context)
{
    struct keeper *keeper = context;
    if (clock_ms() >= keeper->next_sweep_ms) {
        bool more = tidy_up(keeper);
        keeper->next_sweep_ms = clock_ms() + (more ? BACKLOG_INTERVAL_MS : SWEEP_INTERVAL_MS);
        if (more)
            keeper->holds_cache = true;
        else
            release_cache_if_idle(keeper);
    }
    database_checkpoint(keeper->database);
    int64_t idle_ms = keeper->next_sweep_ms - clock_ms();
    return idle_ms > BACKLOG_INTERVAL_MS ? idle_ms : BACKLOG_INTERVAL_MS;
}

static void close_database(void *context)
{
    struct keeper *keeper = context;
    keeper->rescue.next_attempt_ms = 0;
    if (!why_not_durable(keeper))
        database_save_timeline(keeper->database);
    database_close(keeper->database);
    free(keeper);
}

static const struct threaded_backend backend = {.thread_name = "sqlite",
                                                .max_batch = MAX_BATCH,
                                                .run = run,
                                                .maintain = maintain,
                                                .close = close_database};

static const char *path_of(const struct store_settings *settings)
{
    return settings->url + strlen("sqlite:");
}

static bool check_file(const struct store_settings *settings, struct error *error)
{
    const char *path = path_of(settings);
    if (path[0] != '/' || path[strlen(path) - 1] == '/')
        return error_set(error, "sqlite: needs the path of a file, "
                                "as in sqlite:/var/lib/idemproxy/records.db");
    /* Whoever writes sqlite://records.db does not mean a file in the root folder. */
    if (path[1] == '/' && path[2] != '/')
        return error_set(error, "sqlite://NAME could be relative or absolute: "
                                "write sqlite:NAME or sqlite:/NAME");
    return true;
}

static struct store *open_file(const struct store_settings *settings, struct error *error)
{
    const char *path = path_of(settings);
    struct database *database = database_open(path, settings->max_size, error);
    if (!database)
        return nullptr;
    log_info("records are kept in %s, which guards this instance only", path);
    struct keeper *keeper = memory_zeroed(sizeof *keeper);
    keeper->database = database;
    return threaded_open(&backend, &(void *){keeper}, 1);
}

const struct store_driver sqlite_driver = THREADED_DRIVER(check_file, open_file);
