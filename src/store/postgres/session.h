/* One loop's connection to PostgreSQL. What is submitted while a transaction is under way forms the
 * next one. */
#pragma once

#include "store/driver.h"
#include "store/postgres/statements.h"
#include "store/postgres/target.h"

/* Read-only once open. */
struct postgres_store {
    struct store base;
    struct arena arena;
    struct postgres_target target; /* without the password, which may change */
    struct postgres_statements statements;
    bool create_schema;
};

struct store_session *postgres_session_new(struct store *store, struct loop *loop);
void postgres_session_free(struct store_session *base);
void postgres_submit(struct store_session *base, struct store_op *op);
enum store_progress postgres_give_up(struct store_op *op, struct error *timeout);
