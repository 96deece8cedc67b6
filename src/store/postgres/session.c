#include "store/postgres/session.h"

#include "base/timer.h"
#include "store/postgres/batch.h"

enum {
    RECONNECT_INTERVAL_MS = 100,
    SWEEP_INTERVAL_MS = 2000,
    SHORT_LOCK_WAIT_DIVISOR = 16
};

/* A batch that the server rolls back is sent again, in a way that may suit it better. */
enum attempt {
    ATTEMPT_NONE,
    ATTEMPT_PLAIN,
    ATTEMPT_SKIP_LOCKED, /* so that a locked row holds up only its own operation */
    ATTEMPT_WITH_SCHEMA, /* the table or function is missing */
    ATTEMPT_READ_ONLY    /* so that a server that cannot write still replies from what it holds */
};

struct postgres_session {
    struct store_session base;
    struct postgres_store *store;
    struct pipeline pipeline;
    struct list waiting;
    struct task advance;
    struct timer reply_timer;     /* for the transaction under way */
    struct timer reconnect_timer; /* before the next connection */
    struct timer sweep_timer;     /* a sweep is due when this is not running */

    uint64_t server; /* the one that was noted last */
    struct batch batch;
    enum attempt attempt;
    size_t sweep_result; /* 0 if the transaction has no sweep */
    struct error refusal;
};

#define SESSION_OF(pointer, member) CONTAINER_OF(pointer, struct postgres_session, member)

static void advance_soon(struct postgres_session *session)
{
    loop_defer(session->pipeline.loop, &session->advance);
}

static void fail_waiting(struct postgres_session *session, const char *failure)
{
    struct list failed;
    list_init(&failed);
    list_splice(&failed, &session->waiting);
    for (struct list *link; (link = list_shift(&failed));)
        store_fail(CONTAINER_OF(link, struct store_op, driver.link), false, failure);
}

/* So that the log tells of an outage, and its end, while no request comes. */
static void report_health(struct postgres_session *session, const char *failure)
{
    struct store_reply reply = {.result = failure ? STORE_FAILED : STORE_ABSENT,
                                .failure = failure};
    health_report(&session->store->base.health, STORE_GET, &reply);
}

/* The server gives up on a lock before we give up on the server, so the outcome is known. */
static int64_t max_lock_wait_ms(const struct postgres_session *session)
{
    return session->store->target.timeout_ms / 2;
}

static struct batch_rules rules_for(const struct postgres_session *session, enum attempt attempt)
{
    /* The first two have another try to come, so they need not keep the other rows waiting. */
    bool is_short = attempt == ATTEMPT_PLAIN || attempt == ATTEMPT_SKIP_LOCKED;
    return (struct batch_rules){
        .server = session->server,
        .may_write = attempt != ATTEMPT_READ_ONLY,
        .skip_locked = attempt == ATTEMPT_SKIP_LOCKED,
        .lock_wait_ms = max_lock_wait_ms(session) / (is_short ? SHORT_LOCK_WAIT_DIVISOR : 1),
    };
}

static void send_batch(struct postgres_session *session, enum attempt attempt)
{
    const struct postgres_store *store = session->store;
    struct pipeline *pipeline = &session->pipeline;
    pipeline_clear(pipeline);
    if (session->attempt != ATTEMPT_NONE)
        pipeline_add(pipeline, "ROLLBACK", nullptr, 0);
    pipeline_add(pipeline, "BEGIN ISOLATION LEVEL READ COMMITTED", nullptr, 0);
    if (attempt == ATTEMPT_WITH_SCHEMA) {
        /* IF NOT EXISTS alone fails in a race. The number spells "idemprox". */
        pipeline_add(pipeline, "SELECT pg_advisory_xact_lock(7594306392365887352)", nullptr, 0);
        for (int i = 0; i < POSTGRES_SCHEMA_STATEMENTS; i++)
            pipeline_add(pipeline, store->statements.schema[i], nullptr, 0);
    }
    struct batch_rules rules = rules_for(session, attempt);
    batch_add_statements(&session->batch, pipeline, &store->statements, rules);
    bool sweeps = rules.may_write && !rules.skip_locked && !timer_running(&session->sweep_timer);
    session->sweep_result =
        sweeps ? pipeline_add(pipeline, store->statements.sweep, nullptr, 0) : 0;
    pipeline_add(pipeline, "COMMIT", nullptr, 0);
    pipeline_send(pipeline);

    session->attempt = attempt;
    timer_set(&session->reply_timer, store->target.timeout_ms);
}

static void open_connection(struct postgres_session *session)
{
    struct arena arena = {};
    struct postgres_target target = session->store->target;
    target.password = store_copy_password(session->base.store, STORE_DATA_PASSWORD, &arena);
    pipeline_open(&session->pipeline, &target);
    arena_free(&arena);
}

static void on_advance(struct task *task)
{
    struct postgres_session *session = SESSION_OF(task, advance);
    bool has_leftovers = session->batch.count > 0;
    bool has_work =
        has_leftovers || !list_empty(&session->waiting) || !timer_running(&session->sweep_timer);
    if (!has_work || session->attempt != ATTEMPT_NONE || session->pipeline.connect_job)
        return;
    if (session->pipeline.connection) {
        batch_fill(&session->batch, &session->waiting);
        send_batch(session, has_leftovers ? ATTEMPT_SKIP_LOCKED : ATTEMPT_PLAIN);
    } else if (!timer_running(&session->reconnect_timer)) {
        open_connection(session);
    }
}

static void end_transaction(struct postgres_session *session, bool more_to_sweep)
{
    session->attempt = ATTEMPT_NONE;
    timer_clear(&session->reply_timer);
    if (!more_to_sweep && !timer_running(&session->sweep_timer))
        timer_set(&session->sweep_timer, SWEEP_INTERVAL_MS);
    advance_soon(session);
}

/* The next connection looks the name up again, and may find a new primary. */
static void disconnect(struct postgres_session *session, bool may_have_landed, const char *failure)
{
    if (session->attempt != ATTEMPT_NONE)
        report_health(session, failure);
    pipeline_close(&session->pipeline);
    timer_set(&session->reconnect_timer, RECONNECT_INTERVAL_MS);
    batch_fail(&session->batch, may_have_landed && session->attempt != ATTEMPT_READ_ONLY, failure);
    end_transaction(session, false);
}

#define UNDEFINED_FUNCTION "42883"
#define UNDEFINED_TABLE "42P01"
#define INSUFFICIENT_PRIVILEGE "42501"
#define LOCK_NOT_AVAILABLE "55P03"

static bool has_state(const PGresult *error, const char *wanted)
{
    const char *state = libpq.PQresultErrorField(error, PG_DIAG_SQLSTATE);
    return state && strcmp(state, wanted) == 0;
}

static void on_rolled_back(struct postgres_session *session, const PGresult *error)
{
    if (session->attempt == ATTEMPT_READ_ONLY) {
        disconnect(session, false, session->refusal.text);
        return;
    }
    if (session->attempt == ATTEMPT_PLAIN && has_state(error, LOCK_NOT_AVAILABLE)) {
        send_batch(session, ATTEMPT_SKIP_LOCKED);
        return;
    }
    bool missing = has_state(error, UNDEFINED_FUNCTION) || has_state(error, UNDEFINED_TABLE);
    if (missing && session->store->create_schema && session->attempt == ATTEMPT_PLAIN) {
        send_batch(session, ATTEMPT_WITH_SCHEMA);
        return;
    }
    pipeline_explain(error, &session->refusal);
    if (missing || session->attempt == ATTEMPT_WITH_SCHEMA)
        error_set(&session->refusal, "%s; `idemproxy schema` prints the SQL that sets it up",
                  session->refusal.text);
    else if (has_state(error, INSUFFICIENT_PRIVILEGE))
        error_set(&session->refusal,
                  "%s; the role needs SELECT, INSERT, UPDATE and DELETE on the table, and EXECUTE "
                  "on the function",
                  session->refusal.text);
    /* A quota or a constraint that refuses a large value may still take the small ones. */
    bool had_large = batch_fail_large(&session->batch, session->refusal.text);
    send_batch(session, had_large ? session->attempt : ATTEMPT_READ_ONLY);
}

/* Why the transaction that has committed wrote nothing, or null. */
static const char *why_unwritten(struct postgres_session *session)
{
    struct slice lacking = batch_lacking_privileges(&session->batch, &session->pipeline);
    if (!lacking.size)
        return session->attempt == ATTEMPT_READ_ONLY ? session->refusal.text : nullptr;
    error_set(&session->refusal, "PostgreSQL: the role lacks %.*s on table %s", SLICE_ARGS(lacking),
              session->store->statements.table);
    health_report(&session->store->base.health, STORE_INSERT,
                  &(struct store_reply){.result = STORE_FAILED, .failure = session->refusal.text});
    return session->refusal.text;
}

static void on_committed(struct postgres_session *session)
{
    struct pipeline *pipeline = &session->pipeline;
    uint64_t server = batch_server(&session->batch, pipeline);
    store_note_server(&session->store->base, server);
    if (server != session->server) {
        session->server = server;
        session->attempt = ATTEMPT_NONE;
        send_batch(session, ATTEMPT_PLAIN);
        return;
    }
    bool more_to_sweep =
        session->sweep_result && *libpq.PQgetvalue(pipeline->results[session->sweep_result], 0, 0);
    report_health(session, nullptr);
    batch_complete(&session->batch, pipeline, why_unwritten(session), max_lock_wait_ms(session));
    pipeline_clear(pipeline);
    end_transaction(session, more_to_sweep);
}

static void on_results(struct pipeline *pipeline)
{
    struct postgres_session *session = SESSION_OF(pipeline, pipeline);
    const PGresult *error = pipeline_error(pipeline);
    if (!error && pipeline->last_warning.text[0]) {
        /* A COMMIT whose wait for a synchronous standby is cancelled succeeds, and only warns. */
        struct error warning = pipeline->last_warning;
        disconnect(session, true, warning.text);
    } else if (!error) {
        on_committed(session);
    } else if (error != pipeline->results[pipeline->result_count - 1]) {
        on_rolled_back(session, error);
    } else {
        struct error failed_commit;
        pipeline_explain(error, &failed_commit);
        disconnect(session, true, failed_commit.text);
    }
}

static void on_open(struct pipeline *pipeline)
{
    advance_soon(SESSION_OF(pipeline, pipeline));
}

/* Even an error that came first proves nothing: a pooler may have made it up. */
static void on_broken(struct pipeline *pipeline, const char *failure)
{
    disconnect(SESSION_OF(pipeline, pipeline), true, failure);
}

static void on_unreachable(struct pipeline *pipeline, const char *failure)
{
    struct postgres_session *session = SESSION_OF(pipeline, pipeline);
    report_health(session, failure);
    disconnect(session, false, failure);
    fail_waiting(session, failure);
}

static const char timed_out[] = "PostgreSQL " STORE_TIMED_OUT;

static void on_reply_timeout(struct timer *timer)
{
    disconnect(SESSION_OF(timer, reply_timer), true, timed_out);
}

static void on_reconnect_due(struct timer *timer)
{
    advance_soon(SESSION_OF(timer, reconnect_timer));
}

static void on_sweep_due(struct timer *timer)
{
    advance_soon(SESSION_OF(timer, sweep_timer));
}

void postgres_submit(struct store_session *base, struct store_op *op)
{
    struct postgres_session *session = SESSION_OF(base, base);
    list_append(&session->waiting, &op->driver.link);
    advance_soon(session);
}

enum store_progress postgres_give_up(struct store_op *op, struct error *timeout)
{
    struct postgres_session *session = SESSION_OF(op->session, base);
    error_set(timeout, "%s", timed_out);
    if (list_linked(&op->driver.link)) {
        list_remove(&op->driver.link);
        return STORE_NOT_LANDED;
    }
    batch_remove(&session->batch, op);
    return session->attempt == ATTEMPT_READ_ONLY ? STORE_NOT_LANDED : STORE_MAY_HAVE_LANDED;
}

struct store_session *postgres_session_new(struct store *store, struct loop *loop)
{
    struct postgres_session *session = memory_zeroed(sizeof *session);
    session->store = CONTAINER_OF(store, struct postgres_store, base);
    session->pipeline = (struct pipeline){.loop = loop,
                                          .on_open = on_open,
                                          .on_unreachable = on_unreachable,
                                          .on_results = on_results,
                                          .on_broken = on_broken};
    session->advance.run = on_advance;
    list_init(&session->waiting);
    timer_init(&session->reply_timer, loop, on_reply_timeout);
    timer_init(&session->reconnect_timer, loop, on_reconnect_due);
    timer_init(&session->sweep_timer, loop, on_sweep_due);
    advance_soon(session);
    return &session->base;
}

void postgres_session_free(struct store_session *base)
{
    struct postgres_session *session = SESSION_OF(base, base);
    pipeline_close(&session->pipeline);
    task_cancel(&session->advance);
    timer_stop(&session->reply_timer);
    timer_stop(&session->reconnect_timer);
    timer_stop(&session->sweep_timer);
    free(session);
}
