#include "store/postgres/batch.h"

#include "base/clock.h"
#include "base/invariant.h"
#include "base/text.h"

#include <endian.h>
#include <sys/param.h>

enum {
    WARY_BATCHES = 256,       /* after a large value was found */
    FEW_OPS = 16,             /* they find 1 MiB of pieces at most */
    MAX_BATCH_BYTES = 1 << 20 /* libpq copies a batch, and never shrinks its buffer */
};

/* Fixed in PostgreSQL's catalogue. */
enum type {
    TYPE_BYTEA = 17,
    TYPE_BIGINT = 20,
    TYPE_TEXT = 25
};

/* The parameters of `apply`. */
enum {
    VERBS,
    IDS,
    STARTS,
    VALUES,
    TTLS,
    ARRAY_COUNT,
    MAY_WRITE = ARRAY_COUNT,
    LOCK_TIMEOUT,
    SKIP_LOCKED,
    SERVER,
    TABLE,
    PARAMETER_COUNT
};

/* Null if it has been taken. */
static struct store_op *take_op(struct batch *batch, size_t index)
{
    struct store_op *op = index < batch->count ? batch->ops[index] : nullptr;
    if (op)
        batch->ops[index] = nullptr;
    return op;
}

void batch_remove(struct batch *batch, const struct store_op *op)
{
    size_t index = 0;
    while (index < batch->count && batch->ops[index] != op)
        index++;
    INVARIANT(index < batch->count, "a PostgreSQL operation is neither waiting nor in the batch");
    batch->ops[index] = nullptr;
}

void batch_fail(struct batch *batch, bool may_have_landed, const char *failure)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->ops[i])
            store_fail(take_op(batch, i), may_have_landed, failure);
    batch->count = 0;
}

bool batch_fail_large(struct batch *batch, const char *failure)
{
    bool any = false;
    for (size_t i = 0; i < batch->count; i++)
        if (batch->ops[i] && store_op_value(batch->ops[i]).size > POSTGRES_LARGE_VALUE) {
            store_fail(take_op(batch, i), false, failure);
            any = true;
        }
    return any;
}

/* A cursor is the last id of the page before. */
static bool read_cursor(const struct store_op *op, struct store_id *after, size_t *size)
{
    struct slice text = slice_of(op->cursor->text);
    *size = text.size ? STORE_ID_SIZE : 0;
    return !text.size || text_unhex(text, after->bytes, STORE_ID_SIZE);
}

/* An operation that the server would refuse must not take its batch with it. */
static const char *why_invalid(const struct store_op *op)
{
    struct store_id after;
    size_t size;
    if (op->verb == STORE_SCAN && !read_cursor(op, &after, &size))
        return "the scan's cursor is not this store's";
    return store_op_value(op).size > BATCH_MAX_VALUE ? "PostgreSQL holds no value that large"
                                                     : nullptr;
}

void batch_fill(struct batch *batch, struct list *waiting)
{
    size_t bytes = 0;
    for (size_t i = 0; i < batch->count; i++)
        bytes += batch->ops[i] ? store_op_value(batch->ops[i]).size : 0;
    while (!list_empty(waiting) && batch->count < BATCH_MAX_OPS && bytes < MAX_BATCH_BYTES) {
        struct store_op *op = CONTAINER_OF(list_shift(waiting), struct store_op, driver.link);
        const char *invalid = why_invalid(op);
        if (invalid) {
            store_fail(op, false, invalid);
            continue;
        }
        batch->ops[batch->count++] = op;
        bytes += store_op_value(op).size;
        if (op->verb == STORE_SCAN)
            return;
    }
}

static void add_int32(struct buffer *array, size_t number)
{
    uint32_t wire = htobe32((uint32_t)number);
    buffer_add(array, (struct slice){(const char *)&wire, sizeof wire});
}

static void start_array(struct buffer *array, enum type type, size_t count)
{
    const size_t dimensions = 1, has_nulls = 0, first_index = 1;
    const size_t header[] = {dimensions, has_nulls, type, count, first_index};
    for (size_t i = 0; i < COUNT_OF(header); i++)
        add_int32(array, header[i]);
}

static void add_element(struct buffer *array, struct slice element)
{
    add_int32(array, element.size);
    buffer_add(array, element);
}

static struct slice verb_of(const struct store_op *op)
{
    if (op->verb == STORE_SWAP)
        return op->or_absent ? SLICE("put") : SLICE("swap");
    if (op->verb == STORE_INSERT)
        return SLICE("insert");
    return op->verb == STORE_DELETE ? SLICE("delete") : SLICE("get");
}

static void fill_arrays(struct buffer arrays[ARRAY_COUNT], struct store_op **ops, size_t count)
{
    const enum type types[ARRAY_COUNT] = {TYPE_TEXT, TYPE_BYTEA, TYPE_BYTEA, TYPE_BYTEA,
                                          TYPE_BIGINT};
    for (int i = 0; i < ARRAY_COUNT; i++)
        start_array(&arrays[i], types[i], count);
    for (size_t i = 0; i < count; i++) {
        const struct store_op *op = ops[i];
        uint64_t ttl_ms = op->verb == STORE_DELETE ? 0 : htobe64((uint64_t)op->ttl_ms);
        add_element(&arrays[VERBS], verb_of(op));
        add_element(&arrays[IDS], (struct slice){(const char *)op->id.bytes, STORE_ID_SIZE});
        add_element(&arrays[STARTS], store_op_expected(op));
        add_element(&arrays[VALUES], store_op_value(op));
        add_element(&arrays[TTLS], (struct slice){(const char *)&ttl_ms, sizeof ttl_ms});
    }
}

static void compact(struct batch *batch)
{
    size_t kept = 0;
    for (size_t i = 0; i < batch->count; i++)
        if (batch->ops[i])
            batch->ops[kept++] = batch->ops[i];
    batch->count = kept;
}

static const struct store_op *scan_in(const struct batch *batch)
{
    const struct store_op *last = batch->count ? batch->ops[batch->count - 1] : nullptr;
    return last && last->verb == STORE_SCAN ? last : nullptr;
}

static struct slice boolean(bool value)
{
    return value ? SLICE("\1") : SLICE("\0");
}

/* The server plans each statement anew, and `apply_many` takes it 40% longer. */
static const char *statement_for(const struct batch *batch,
                                 const struct postgres_statements *statements)
{
    if (batch->count <= FEW_OPS)
        return statements->apply;
    return batch->wary_batches ? statements->apply_many : statements->apply_small;
}

void batch_add_statements(struct batch *batch, struct pipeline *pipeline,
                          const struct postgres_statements *statements, struct batch_rules rules)
{
    for (size_t i = 0; i < batch->count; i++)
        if (batch->ops[i] && store_hold_if_recovering(batch->ops[i]))
            batch->ops[i] = nullptr;
    compact(batch);
    const struct store_op *scan = scan_in(batch);
    struct buffer arrays[ARRAY_COUNT] = {};
    fill_arrays(arrays, batch->ops, batch->count - (scan != nullptr));

    char digits[TEXT_NUMBER_SIZE];
    uint64_t shares = rules.skip_locked && batch->count ? batch->count : 1;
    uint64_t server = htobe64(rules.server);
    struct slice parameters[PARAMETER_COUNT] = {
        [MAY_WRITE] = boolean(rules.may_write),
        [LOCK_TIMEOUT] = text_number((uint64_t)rules.lock_wait_ms / shares + 1, digits),
        [SKIP_LOCKED] = boolean(rules.skip_locked),
        [SERVER] = {(const char *)&server, sizeof server},
        [TABLE] = slice_of(statements->table),
    };
    for (int i = 0; i < ARRAY_COUNT; i++)
        parameters[i] = buffer_slice(&arrays[i]);
    const char *apply = statement_for(batch, statements);
    batch->apply_result = pipeline_add(pipeline, apply, parameters, PARAMETER_COUNT);
    for (int i = 0; i < ARRAY_COUNT; i++)
        buffer_free(&arrays[i]);

    struct store_id after;
    struct slice start = {(const char *)after.bytes, 0};
    if (scan && read_cursor(scan, &after, &start.size))
        batch->scan_result = pipeline_add(pipeline, statements->scan, &start, 1);
}

static struct slice field(const PGresult *rows, int row, int column)
{
    return (struct slice){libpq.PQgetvalue(rows, row, column),
                          (size_t)libpq.PQgetlength(rows, row, column)};
}

static int64_t number_field(const PGresult *rows, int row, int column)
{
    uint64_t wire = 0;
    if (field(rows, row, column).size == sizeof wire)
        memcpy(&wire, libpq.PQgetvalue(rows, row, column), sizeof wire);
    return (int64_t)be64toh(wire);
}

uint64_t batch_server(const struct batch *batch, const struct pipeline *pipeline)
{
    return (uint64_t)number_field(pipeline->results[batch->apply_result], 0, POSTGRES_SERVER);
}

struct slice batch_lacking_privileges(const struct batch *batch, const struct pipeline *pipeline)
{
    return field(pipeline->results[batch->apply_result], 0, POSTGRES_LACKING);
}

static struct store_entry entry_of(struct store_id id, const PGresult *rows, int row)
{
    return (struct store_entry){id, field(rows, row, POSTGRES_VALUE),
                                number_field(rows, row, POSTGRES_REMAINING)};
}

static void complete_op(struct store_op *op, const PGresult *rows, int row, const char *refusal)
{
    struct slice result = field(rows, row, POSTGRES_RESULT);
    if (slice_equal(result, SLICE("found")))
        store_complete(op, &(struct store_reply){.result = STORE_FOUND,
                                                 .current = entry_of(op->id, rows, row)});
    else if (slice_equal(result, SLICE("absent")))
        store_complete(op, &(struct store_reply){.result = STORE_ABSENT});
    else if (slice_equal(result, SLICE("applied")) && !refusal)
        store_complete(op, &(struct store_reply){.result = STORE_APPLIED});
    else if (slice_equal(result, SLICE("locked")))
        store_fail(op, false, "PostgreSQL: another transaction keeps a record or the table locked");
    else
        store_fail(op, !refusal, refusal ? refusal : "PostgreSQL gave an unexpected result");
}

static void complete_scan(struct store_op *op, const PGresult *rows)
{
    struct store_entry page[POSTGRES_SCAN_ROWS];
    struct store_reply reply = {.result = STORE_APPLIED, .page = page};
    struct store_id id = {};
    for (int row = 0; row < libpq.PQntuples(rows); row++) {
        struct slice bytes = slice_first(field(rows, row, POSTGRES_ID), STORE_ID_SIZE);
        memcpy(id.bytes, bytes.data, bytes.size);
        page[reply.page_size] = entry_of(id, rows, row);
        reply.page_size += page[reply.page_size].remaining_ms > 0;
    }
    if (libpq.PQntuples(rows) == POSTGRES_SCAN_ROWS)
        text_hex(id.bytes, STORE_ID_SIZE, reply.next.text);
    store_complete(op, &reply);
}

void batch_complete(struct batch *batch, const struct pipeline *pipeline, const char *refusal,
                    int64_t max_wait_ms)
{
    if (scan_in(batch))
        complete_scan(take_op(batch, batch->count - 1), pipeline->results[batch->scan_result]);

    struct batch left = {.count = batch->count, .wary_batches = MAX(batch->wary_batches - 1, 0)};
    const PGresult *rows = pipeline->results[batch->apply_result];
    for (int row = 0; row < libpq.PQntuples(rows); row++) {
        size_t index = (size_t)number_field(rows, row, POSTGRES_ID) - 1;
        struct store_op *op = take_op(batch, index);
        if (!op)
            continue;
        struct slice result = field(rows, row, POSTGRES_RESULT);
        bool may_wait = clock_us() - op->started_us < max_wait_ms * 1000;
        bool is_later = slice_equal(result, SLICE("later"));
        if (is_later || field(rows, row, POSTGRES_VALUE).size > POSTGRES_LARGE_VALUE)
            left.wary_batches = WARY_BATCHES;
        if (is_later || (may_wait && slice_equal(result, SLICE("locked"))))
            left.ops[index] = op;
        else
            complete_op(op, rows, row, refusal);
    }
    batch_fail(batch, true, "PostgreSQL gave no result");
    *batch = left;
    compact(batch);
}
