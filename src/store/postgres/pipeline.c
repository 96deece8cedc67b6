#include "store/postgres/pipeline.h"

#include "base/log.h"
#include "base/thread_pool.h"

#include <openssl/ssl.h>

enum {
    BINARY = 1
};

/* May outlive the pipeline, and the store. */
struct connect_job {
    struct job job;
    struct pipeline *pipeline; /* null once nobody waits */
    struct arena arena;
    struct postgres_target target;
    PGconn *connection;
    struct error error;
};

THREAD_POOL(connectors, "pg-connect", 16);

const PGresult *pipeline_error(const struct pipeline *pipeline)
{
    for (size_t i = 0; i < pipeline->result_count; i++)
        if (libpq.PQresultStatus(pipeline->results[i]) == PGRES_FATAL_ERROR)
            return pipeline->results[i];
    return nullptr;
}

void pipeline_explain(const PGresult *result, struct error *error)
{
    const char *primary = libpq.PQresultErrorField(result, PG_DIAG_MESSAGE_PRIMARY);
    postgres_explain(primary ? primary : libpq.PQresultErrorMessage(result), error);
}

static void report_broken(struct pipeline *pipeline)
{
    struct error error;
    if (pipeline_error(pipeline))
        pipeline_explain(pipeline_error(pipeline), &error);
    else
        postgres_explain(libpq.PQerrorMessage(pipeline->connection), &error);
    pipeline_close(pipeline);
    pipeline->on_broken(pipeline, error.text);
}

static void flush(struct pipeline *pipeline)
{
    int unsent = libpq.PQflush(pipeline->connection);
    pipeline->broken |= unsent < 0;
    if (unsent > 0)
        event_add(pipeline->writable, nullptr);
}

/* libpq may leave part of a large TLS record with OpenSSL, where no event would announce it. */
static void fill(struct pipeline *pipeline)
{
    const SSL *tls;
    do {
        pipeline->broken |= !libpq.PQconsumeInput(pipeline->connection);
        tls = libpq.PQsslStruct(pipeline->connection, "OpenSSL");
    } while (!pipeline->broken && tls && SSL_pending(tls));
}

/* True once the group's last result has come. */
static bool collect(struct pipeline *pipeline)
{
    /* One null parts two statements' results; two mean that nothing more is expected. */
    for (int gaps = 0; gaps < 2 && !libpq.PQisBusy(pipeline->connection);) {
        PGresult *result = libpq.PQgetResult(pipeline->connection);
        gaps = result ? 0 : gaps + 1;
        if (!result)
            continue;
        bool is_end = libpq.PQresultStatus(result) == PGRES_PIPELINE_SYNC;
        if (!is_end && pipeline->result_count < pipeline->statement_count) {
            pipeline->results[pipeline->result_count++] = result;
            budget_set(&pipeline->hold, pipeline->hold.size + libpq.PQresultMemorySize(result));
            continue;
        }
        libpq.PQclear(result);
        bool whole = is_end && pipeline->result_count == pipeline->statement_count;
        pipeline->broken |= !whole;
        return whole;
    }
    return false;
}

static void on_ready(evutil_socket_t, short what, void *argument)
{
    struct pipeline *pipeline = argument;
    if (what & EV_WRITE)
        flush(pipeline);
    fill(pipeline);
    bool has_results = collect(pipeline);
    if (pipeline->broken || libpq.PQstatus(pipeline->connection) != CONNECTION_OK)
        report_broken(pipeline);
    else if (has_results)
        pipeline->on_results(pipeline);
}

size_t pipeline_add(struct pipeline *pipeline, const char *sql, const struct slice *parameters,
                    size_t count)
{
    const char *values[PIPELINE_MAX_PARAMETERS];
    size_t held = pipeline->hold.size;
    int sizes[PIPELINE_MAX_PARAMETERS], formats[PIPELINE_MAX_PARAMETERS];
    for (size_t i = 0; i < count; i++) {
        values[i] = parameters[i].size ? parameters[i].data : "";
        sizes[i] = (int)parameters[i].size;
        formats[i] = BINARY;
        held += parameters[i].size;
    }
    budget_set(&pipeline->hold, held);
    /* Nothing follows a statement that was left out: least of all, a COMMIT. */
    pipeline->broken =
        pipeline->broken || !libpq.PQsendQueryParams(pipeline->connection, sql, (int)count, nullptr,
                                                     values, sizes, formats, BINARY);
    return pipeline->statement_count++;
}

void pipeline_send(struct pipeline *pipeline)
{
    pipeline->broken = pipeline->broken || !libpq.PQpipelineSync(pipeline->connection);
    flush(pipeline);
    if (pipeline->broken || libpq.PQstatus(pipeline->connection) != CONNECTION_OK ||
        !libpq.PQisBusy(pipeline->connection))
        event_active(pipeline->readable, EV_READ, 0);
}

void pipeline_clear(struct pipeline *pipeline)
{
    while (pipeline->result_count)
        libpq.PQclear(pipeline->results[--pipeline->result_count]);
    budget_set(&pipeline->hold, 0);
    pipeline->statement_count = 0;
    pipeline->last_warning.text[0] = '\0';
}

static void on_notice(void *argument, const PGresult *notice)
{
    struct pipeline *pipeline = argument;
    struct error message;
    pipeline_explain(notice, &message);
    log_debug("%s", message.text);

    const char *severity = libpq.PQresultErrorField(notice, PG_DIAG_SEVERITY_NONLOCALIZED);
    if (severity && strcmp(severity, "WARNING") == 0 &&
        pipeline->result_count + 1 == pipeline->statement_count)
        pipeline->last_warning = message;
}

static void attach(struct pipeline *pipeline, PGconn *connection)
{
    struct event_base *base = pipeline->loop->base;
    int fd = libpq.PQsocket(connection);
    pipeline->connection = connection;
    libpq.PQsetNoticeReceiver(connection, on_notice, pipeline);
    pipeline->readable =
        memory_check(event_new(base, fd, EV_READ | EV_PERSIST, on_ready, pipeline));
    pipeline->writable = memory_check(event_new(base, fd, EV_WRITE, on_ready, pipeline));
    event_add(pipeline->readable, nullptr);
    pipeline->on_open(pipeline);
}

static void connect_blocking(struct job *job)
{
    struct connect_job *connect_job = CONTAINER_OF(job, struct connect_job, job);
    connect_job->connection = postgres_target_connect(&connect_job->target, &connect_job->error);
}

static void on_connect_ended(struct job *job)
{
    struct connect_job *connect_job = CONTAINER_OF(job, struct connect_job, job);
    struct pipeline *pipeline = connect_job->pipeline;
    if (!pipeline) {
        libpq.PQfinish(connect_job->connection);
    } else {
        pipeline->connect_job = nullptr;
        if (connect_job->connection)
            attach(pipeline, connect_job->connection);
        else
            pipeline->on_unreachable(pipeline, connect_job->error.text);
    }
    arena_free(&connect_job->arena);
    free(connect_job);
}

void pipeline_open(struct pipeline *pipeline, const struct postgres_target *target)
{
    struct connect_job *connect_job = memory_zeroed(sizeof *connect_job);
    connect_job->job = (struct job){.work = connect_blocking, .finish = on_connect_ended};
    connect_job->pipeline = pipeline;
    connect_job->target = postgres_target_copy(*target, &connect_job->arena);
    pipeline->connect_job = connect_job;
    thread_pool_run(&connectors, pipeline->loop, &connect_job->job);
}

void pipeline_close(struct pipeline *pipeline)
{
    if (pipeline->connect_job)
        pipeline->connect_job->pipeline = nullptr;
    if (pipeline->connection) {
        event_free(pipeline->readable);
        event_free(pipeline->writable);
        libpq.PQfinish(pipeline->connection);
    }
    pipeline_clear(pipeline);
    pipeline->connect_job = nullptr;
    pipeline->connection = nullptr;
    pipeline->broken = false;
}
