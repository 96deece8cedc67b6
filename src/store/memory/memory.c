/* The `memory:` store. Nothing in it blocks, so each loop runs its own operations, under a lock. */
#include "base/clock.h"
#include "base/log.h"
#include "store/call.h"
#include "store/memory/table.h"

#include <stdio.h>
#include <sys/param.h>

enum {
    DEFAULT_SIZE = 256 << 20,
    SCAN_ROWS = 256,
    SCAN_BUCKETS = 64 * 1024,
    SWEEP_ROWS = 1024,
    SWEEP_INTERVAL_MS = 1000,
    BACKLOG_INTERVAL_MS = 10
};

struct memory_store {
    struct store base;
    size_t max_size;
    pthread_mutex_t lock;
    struct table table;
};

struct memory_session {
    struct store_session base;
    struct memory_store *store;
    struct list waiting;
    struct task run;
    struct timer sweep_timer;
};

/* Under the store's lock. */

static bool make_room(struct memory_store *store, struct slice value, int64_t now_ms)
{
    while (store->table.used + table_row_bytes(value.size) > store->max_size)
        if (!table_remove_expired(&store->table, now_ms))
            return false;
    return true;
}

static void run_on_id(struct memory_store *store, struct call *call, int64_t now_ms)
{
    const struct store_op *op = &call->op;
    struct row *row = table_find(&store->table, &op->id);
    struct slice value = row ? (struct slice){row->value, row->size} : (struct slice){};
    bool is_live = row && row->expires_ms > now_ms;
    if (!store_op_applies(op, is_live ? &value : nullptr)) {
        call->reply.result = STORE_ABSENT;
        if (is_live)
            call_set_current(call, value, row->expires_ms - now_ms);
        return;
    }
    if (row)
        table_remove(&store->table, row);
    if (op->verb == STORE_INSERT && !make_room(store, op->value, now_ms)) {
        call_fail(call, false, STORE_IS_AT_MAX_SIZE);
        return;
    }
    /* Each write pays for one removal, so sweeping keeps up with any load. */
    table_remove_expired(&store->table, now_ms);
    if (op->verb != STORE_DELETE)
        table_add(&store->table, &op->id, op->value, now_ms + op->ttl_ms);
    call->reply.result = STORE_APPLIED;
}

/* A cursor is the number of the next bucket. */
static void run_scan(const struct table *table, struct call *call, int64_t now_ms)
{
    int64_t start = 0;
    if (!call_read_cursor(call, &start))
        return;
    size_t bucket = (size_t)start, end = MIN(bucket + SCAN_BUCKETS, table->bucket_count);
    for (; bucket < end && call->reply.page_size < SCAN_ROWS; bucket++)
        for (const struct row *row = table->buckets[bucket]; row; row = row->next_in_bucket)
            if (row->expires_ms > now_ms)
                call_add_to_page(call, (struct store_entry){row->id,
                                                            {row->value, row->size},
                                                            row->expires_ms - now_ms});
    call->reply.result = STORE_APPLIED;
    if (bucket < table->bucket_count)
        snprintf(call->reply.next.text, STORE_CURSOR_SIZE, "%zu", bucket);
}

/* On a session's loop. */

static void run_op(struct memory_store *store, struct store_op *op)
{
    struct call *call = call_new(op);
    pthread_mutex_lock(&store->lock);
    if (op->verb == STORE_SCAN)
        run_scan(&store->table, call, clock_us() / 1000);
    else
        run_on_id(store, call, clock_us() / 1000);
    pthread_mutex_unlock(&store->lock);
    store_complete(op, &call->reply);
    call_free(call);
}

static void on_run(struct task *task)
{
    struct memory_session *session = CONTAINER_OF(task, struct memory_session, run);
    struct list ops; /* those that their callbacks submit wait for another turn */
    list_init(&ops);
    list_splice(&ops, &session->waiting);
    for (struct list *link; (link = list_shift(&ops));)
        run_op(session->store, CONTAINER_OF(link, struct store_op, driver.link));
}

static void on_sweep_due(struct timer *timer)
{
    struct memory_store *store = CONTAINER_OF(timer, struct memory_session, sweep_timer)->store;
    int64_t now_ms = clock_us() / 1000;
    size_t removed = 0;
    pthread_mutex_lock(&store->lock);
    while (removed < SWEEP_ROWS && table_remove_expired(&store->table, now_ms))
        removed++;
    pthread_mutex_unlock(&store->lock);
    timer_set(timer, removed == SWEEP_ROWS ? BACKLOG_INTERVAL_MS : SWEEP_INTERVAL_MS);
}

static void submit(struct store_session *base, struct store_op *op)
{
    struct memory_session *session = CONTAINER_OF(base, struct memory_session, base);
    list_append(&session->waiting, &op->driver.link);
    loop_defer(session->sweep_timer.loop, &session->run);
}

static enum store_progress give_up(struct store_op *op, struct error *)
{
    list_remove(&op->driver.link);
    return STORE_NOT_LANDED;
}

static struct store_session *session_new(struct store *store, struct loop *loop)
{
    struct memory_session *session = memory_zeroed(sizeof *session);
    session->store = CONTAINER_OF(store, struct memory_store, base);
    session->run.run = on_run;
    list_init(&session->waiting);
    timer_init(&session->sweep_timer, loop, on_sweep_due);
    timer_set(&session->sweep_timer, SWEEP_INTERVAL_MS);
    return &session->base;
}

static void session_free(struct store_session *base)
{
    struct memory_session *session = CONTAINER_OF(base, struct memory_session, base);
    task_cancel(&session->run);
    timer_stop(&session->sweep_timer);
    free(session);
}

/* On the thread that owns the store. */

static bool check_url(const struct store_settings *settings, struct error *error)
{
    return strcmp(settings->url, "memory:") == 0 ||
           error_set(error, "nothing may follow memory: in a store URL");
}

static struct store *open_store(const struct store_settings *settings, struct error *)
{
    struct memory_store *store = memory_zeroed(sizeof *store);
    store->max_size = settings->max_size ? (size_t)settings->max_size : DEFAULT_SIZE;
    pthread_mutex_init(&store->lock, nullptr);
    table_init(&store->table, store->max_size);
    log_info("records are kept in memory, which guards this instance only and is lost on exit");
    return &store->base;
}

static void close_store(struct store *base)
{
    struct memory_store *store = CONTAINER_OF(base, struct memory_store, base);
    table_free(&store->table);
    pthread_mutex_destroy(&store->lock);
    free(store);
}

const struct store_driver memory_driver = {.check = check_url,
                                           .open = open_store,
                                           .close = close_store,
                                           .session_new = session_new,
                                           .session_free = session_free,
                                           .submit = submit,
                                           .give_up = give_up};
