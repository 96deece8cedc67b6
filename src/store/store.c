#include "store/driver.h"

#include "base/clock.h"
#include "base/invariant.h"
#include "base/metrics.h"

#include <sys/param.h>

#define BUSY "timed out: too many operations were waiting for the store"

enum {
    HOLD_POLL_MS = 5,
    /* Any reply may bring a value, so these counts also bound what a server has to buffer. */
    COMMON_WINDOW_OPS = 512,
    CROWDED_WINDOW_OPS = 32,
    CROWD = 32, /* operations on one id */
    WINDOW_BYTES = 1024 * 1024
};

static const struct scheme {
    const char *name;
    const struct store_driver *driver;
} schemes[] = {
    {"sqlite", &sqlite_driver},         {"memory", &memory_driver},
    {"postgres", &postgres_driver},     {"postgresql", &postgres_driver},
    {"redis", &redis_driver},           {"rediss", &redis_driver},
    {"redis+unix", &redis_driver},      {"redis+sentinel", &redis_driver},
    {"rediss+sentinel", &redis_driver}, {"redis+cluster", &redis_driver},
    {"rediss+cluster", &redis_driver},  {"plugin", &plugin_driver},
};

/* The rest of the URL stays out of the message: it may hold a password. */
static void refuse_scheme(struct error *error)
{
    struct buffer names = {};
    for (size_t i = 0; i < COUNT_OF(schemes); i++)
        buffer_printf(&names, "%s%s:", i ? ", " : "", schemes[i].name);
    error_set(error, "a store URL starts with one of %.*s", SLICE_ARGS(buffer_slice(&names)));
    buffer_free(&names);
}

static const struct store_driver *checked_driver(const struct store_settings *settings,
                                                 struct error *error)
{
    struct slice name = {settings->url, strcspn(settings->url, ":")};
    for (size_t i = 0; settings->url[name.size] && i < COUNT_OF(schemes); i++)
        if (slice_equal(name, slice_of(schemes[i].name)))
            return schemes[i].driver->check(settings, error) ? schemes[i].driver : nullptr;
    refuse_scheme(error);
    return nullptr;
}

bool store_check(const struct store_settings *settings, struct error *error)
{
    return checked_driver(settings, error) != nullptr;
}

bool store_schema(const struct store_settings *settings, struct buffer *sql, struct error *error)
{
    const struct store_driver *driver = checked_driver(settings, error);
    if (!driver)
        return false;
    if (!driver->schema)
        return error_set(error, "only a PostgreSQL store has a schema to create; "
                                "name one with --store or [store] url");
    driver->schema(settings, sql);
    return true;
}

struct store *store_open(const struct store_settings *settings, struct error *error)
{
    const struct store_driver *driver = checked_driver(settings, error);
    struct store *store = driver ? driver->open(settings, error) : nullptr;
    if (!store)
        return nullptr;
    store->driver = driver;
    store->timeout_ms = settings->timeout_ms;
    store->health.name = settings->is_previous ? "the previous store" : "the store";
    pthread_mutex_init(&store->health.lock, nullptr);
    pthread_mutex_init(&store->watch.lock, nullptr);
    store_passwords_init(&store->passwords, settings);
    return store;
}

void store_close(struct store *store)
{
    pthread_mutex_destroy(&store->health.lock);
    pthread_mutex_destroy(&store->watch.lock);
    store_passwords_free(&store->passwords);
    store->driver->close(store);
}

void store_set_history(struct store *store, struct history *history)
{
    store->history = history;
}

struct history *store_history(const struct store_session *session)
{
    return session->store->history;
}

static struct store_op *first_op(const struct list *ops)
{
    return list_empty(ops) ? nullptr : CONTAINER_OF(ops->next, struct store_op, in_session);
}

static void give_up(struct store_session *session, struct store_op *op)
{
    struct error timeout;
    error_set(&timeout, STORE_TIMED_OUT);
    enum store_progress progress = session->store->driver->give_up(op, &timeout);
    if (progress != STORE_COMPLETED)
        store_fail(op, progress == STORE_MAY_HAVE_LANDED,
                   session->ending ? STORE_STOPPING : timeout.text);
}

static void wake_by(struct store_session *session, int64_t time_ms)
{
    if (!timer_running(&session->deadline) || time_ms < session->deadline.deadline_ms)
        timer_set(&session->deadline, MAX(time_ms - clock_ms(), 0));
}

/* Sent any later, an operation would likely time out, and nobody would know its outcome. */
static int64_t last_chance_ms(const struct store_op *op)
{
    return op->deadline_ms - op->session->store->timeout_ms / 4;
}

static void expire_waiting(struct store_session *session, struct store_window *window)
{
    struct store_op *op;
    while ((op = first_op(&window->waiting)) && last_chance_ms(op) <= clock_ms())
        store_fail(op, false, BUSY);
    if (op)
        wake_by(session, last_chance_ms(op));
}

static void on_deadline(struct timer *timer)
{
    struct store_session *session = CONTAINER_OF(timer, struct store_session, deadline);
    int64_t now_ms = clock_ms();
    struct store_op *op;
    while ((op = first_op(&session->ops)) && op->deadline_ms <= now_ms)
        give_up(session, op);
    if (op)
        wake_by(session, op->deadline_ms);
    expire_waiting(session, &session->common);
    expire_waiting(session, &session->crowded);
}

static bool has_room(const struct store_window *window)
{
    return window->ops < window->most_ops && window->bytes < WINDOW_BYTES;
}

static void send_op(struct store_session *session, struct store_op *op)
{
    struct list *before = session->ops.previous;
    while (before != &session->ops &&
           CONTAINER_OF(before, struct store_op, in_session)->deadline_ms > op->deadline_ms)
        before = before->previous;
    list_prepend(before, &op->in_session);
    op->is_sent = true;
    op->window->ops++;
    op->window->bytes += store_op_value(op).size;
    wake_by(session, op->deadline_ms);
    session->store->driver->submit(session, op);
}

static void refill_window(struct store_session *session, struct store_window *window)
{
    expire_waiting(session, window);
    for (struct store_op *op; has_room(window) && (op = first_op(&window->waiting));) {
        list_remove(&op->in_session);
        send_op(session, op);
    }
}

static void refill(struct task *task)
{
    struct store_session *session = CONTAINER_OF(task, struct store_session, refill);
    refill_window(session, &session->common);
    refill_window(session, &session->crowded);
}

/* Ids are hashes, so any of their bits will do. */
static uint32_t *ops_on_id(const struct store_op *op)
{
    return &op->session->ops_by_id[(op->id.bytes[0] << 8 | op->id.bytes[1]) % STORE_ID_BUCKETS];
}

static void enter_window(struct store_session *session, struct store_op *op)
{
    /* A record's owner never waits behind its retries. */
    bool is_crowded =
        ++*ops_on_id(op) > CROWD && (op->verb == STORE_INSERT || op->verb == STORE_GET);
    op->window = is_crowded ? &session->crowded : &session->common;
    op->is_sent = false;
    op->deadline_ms = clock_ms() + session->store->timeout_ms;
    if (has_room(op->window) && list_empty(&op->window->waiting)) {
        send_op(session, op);
    } else {
        list_append(&op->window->waiting, &op->in_session);
        wake_by(session, last_chance_ms(op));
    }
}

static void leave_window(struct store_op *op)
{
    struct store_window *window = op->window;
    list_remove(&op->in_session);
    if (!window)
        return;
    op->window = nullptr;
    --*ops_on_id(op);
    if (!op->is_sent)
        return;
    window->ops--;
    window->bytes -= store_op_value(op).size;
    if (!list_empty(&window->waiting))
        loop_defer(op->session->deadline.loop, &op->session->refill);
}

bool store_hold_if_recovering(struct store_op *op)
{
    struct store_session *session = op->session;
    if (!op->waits_for_recovery || !session->store->watch.is_holding)
        return false;
    leave_window(op);
    list_append(&session->held, &op->in_session);
    if (!timer_running(&session->hold_timer))
        timer_set(&session->hold_timer, HOLD_POLL_MS);
    return true;
}

static void on_hold_timer(struct timer *timer)
{
    struct store_session *session = CONTAINER_OF(timer, struct store_session, hold_timer);
    int64_t longest_ms = session->store->timeout_ms + STORE_LONGEST_HOLD_MS;
    while (!list_empty(&session->held)) {
        struct store_op *op = CONTAINER_OF(session->held.next, struct store_op, in_session);
        if (!session->store->watch.is_holding) {
            list_remove(&op->in_session);
            enter_window(session, op);
        } else if ((clock_us() - op->started_us) / 1000 >= longest_ms) {
            store_fail(op, false,
                       "it has restarted or failed over, and has not yet been given "
                       "the records that it may have lost");
        } else {
            timer_set(timer, HOLD_POLL_MS);
            return;
        }
    }
}

struct store_session *store_session_new(struct store *store, struct loop *loop)
{
    struct store_session *session = store->driver->session_new(store, loop);
    session->store = store;
    list_init(&session->ops);
    list_init(&session->held);
    list_init(&session->common.waiting);
    list_init(&session->crowded.waiting);
    session->common.most_ops = COMMON_WINDOW_OPS;
    session->crowded.most_ops = CROWDED_WINDOW_OPS;
    session->refill.run = refill;
    timer_init(&session->deadline, loop, on_deadline);
    timer_init(&session->hold_timer, loop, on_hold_timer);
    return session;
}

void store_session_free(struct store_session *session)
{
    session->ending = true;
    for (struct store_op *op; (op = first_op(&session->ops));)
        give_up(session, op);
    list_splice(&session->held, &session->common.waiting);
    list_splice(&session->held, &session->crowded.waiting);
    for (struct store_op *op; (op = first_op(&session->held));)
        store_fail(op, false, STORE_STOPPING);
    task_cancel(&session->refill);
    timer_stop(&session->deadline);
    timer_stop(&session->hold_timer);
    session->store->driver->session_free(session);
}

bool store_session_is_ending(const struct store_session *session)
{
    return session->ending;
}

int64_t store_timeout_ms(const struct store_session *session)
{
    return session->store->timeout_ms;
}

void store_submit(struct store_session *session, struct store_op *op)
{
    op->session = session;
    op->started_us = clock_us();
    enter_window(session, op);
}

void store_complete(struct store_op *op, const struct store_reply *reply)
{
    INVARIANT(list_linked(&op->in_session), "a store operation completed twice");
    leave_window(op);
    /* A store that only refuses inserts is full, and still renews leases. */
    if (reply->failure && op->verb != STORE_INSERT)
        store_note_outage(op->session->store);
    /* What a session abandons at its end says nothing about the store. A background operation does
     * while claims wait for it. */
    bool holds_up_claims = reply->failure && op->session->store->watch.is_holding;
    if (!op->session->ending && (!op->is_background || holds_up_claims)) {
        latency_observe(LATENCY_STORE, clock_us() - op->started_us);
        if (reply->result == STORE_FAILED || reply->result == STORE_UNKNOWN)
            metric_add(METRIC_STORE_ERRORS, 1);
        health_report(&op->session->store->health, op->verb, reply);
    }
    struct store_reply whole = *reply;
    whole.outage_ms = op->session->store->watch.outage_ms;
    op->on_done(op, &whole);
}

void store_fail(struct store_op *op, bool may_have_landed, const char *failure)
{
    bool unknown = may_have_landed && store_op_writes(op);
    store_complete(op, &(struct store_reply){.result = unknown ? STORE_UNKNOWN : STORE_FAILED,
                                             .failure = failure});
}
