/* The operations of one transaction, as statements and back from rows. */
#pragma once

#include "store/driver.h"
#include "store/postgres/pipeline.h"
#include "store/postgres/statements.h"

enum {
    BATCH_MAX_OPS = 256,
    BATCH_MAX_VALUE = 1000 << 20 /* a protocol message holds 1 GiB */
};

/* A zeroed batch is empty. */
struct batch {
    /* Oldest first. One that has completed is null. Only the last can be a scan. */
    struct store_op *ops[BATCH_MAX_OPS];
    size_t count;
    size_t apply_result, scan_result;
    int wary_batches; /* how many more are expected to find large values */
};

/* How a transaction runs its operations. */
struct batch_rules {
    uint64_t server; /* on any other, nothing is written */
    bool may_write;
    bool skip_locked;     /* otherwise one locked row fails the transaction */
    int64_t lock_wait_ms; /* for each lock, or with `skip_locked` for all of them together */
};

/* Tops the batch up from the front of `waiting`. */
void batch_fill(struct batch *batch, struct list *waiting);

/* Adds the statements for the operations that have not completed, and need not wait for recovery.
 */
void batch_add_statements(struct batch *batch, struct pipeline *pipeline,
                          const struct postgres_statements *statements, struct batch_rules rules);

/* What a committed transaction found. If it was not meant for that server, it has not run. */
uint64_t batch_server(const struct batch *batch, const struct pipeline *pipeline);
struct slice batch_lacking_privileges(const struct batch *batch, const struct pipeline *pipeline);

/* Completes the operations from a committed transaction. If it was not allowed to write, `refusal`
 * says why, and is what its writes fail with. Those whose rows were locked stay in the batch for
 * the next transaction, until they are `max_wait_ms` old, and so do those whose large
 * values had to wait. */
void batch_complete(struct batch *batch, const struct pipeline *pipeline, const char *refusal,
                    int64_t max_wait_ms);

/* Fails what is left, and empties the batch. */
void batch_fail(struct batch *batch, bool may_have_landed, const char *failure);

/* Fails the writes of large values, and says whether there were any. */
bool batch_fail_large(struct batch *batch, const char *failure);

/* Takes an operation out without completing it. Its result will be ignored. */
void batch_remove(struct batch *batch, const struct store_op *op);
