/* A connection to PostgreSQL on a loop. It sends a group of statements in one write and reports
 * their results together. One group is under way at a time: with more, PgBouncer may hand the
 * server to another client in the middle of one. */
#pragma once

#include "base/budget.h"
#include "store/postgres/target.h"

enum {
    PIPELINE_MAX_STATEMENTS = 10,
    PIPELINE_MAX_PARAMETERS = 10
};

struct pipeline {
    /* The owner sets these. No callback comes from inside a pipeline_ function. */
    struct loop *loop;
    void (*on_open)(struct pipeline *pipeline);
    /* `results` has one for each statement, until pipeline_clear(). */
    void (*on_results)(struct pipeline *pipeline);
    /* After these two it is closed. */
    void (*on_unreachable)(struct pipeline *pipeline, const char *failure);
    void (*on_broken)(struct pipeline *pipeline, const char *failure);

    struct connect_job *connect_job; /* set while connecting */
    PGconn *connection;              /* set while open */
    struct event *readable, *writable;
    bool broken;
    PGresult *results[PIPELINE_MAX_STATEMENTS];
    size_t statement_count, result_count;
    struct budget_hold hold;   /* the group's parameters and results */
    struct error last_warning; /* from the group's last statement; else empty */
};

void pipeline_open(struct pipeline *pipeline, const struct postgres_target *target);

/* In any state. It may be opened again. */
void pipeline_close(struct pipeline *pipeline);

/* Copies the parameters. They, and results, are in binary form. Returns the index of the result. */
size_t pipeline_add(struct pipeline *pipeline, const char *sql, const struct slice *parameters,
                    size_t count);
void pipeline_send(struct pipeline *pipeline);

/* Frees the results, to make way for the next group. */
void pipeline_clear(struct pipeline *pipeline);

/* The first result that is an error, or null. */
const PGresult *pipeline_error(const struct pipeline *pipeline);

/* The server's own sentence, without its detail, which may quote a record. */
void pipeline_explain(const PGresult *result, struct error *error);
