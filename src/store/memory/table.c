#include "store/memory/table.h"

#include "base/memory.h"
#include "base/random.h"

#include <sys/param.h>

enum {
    BYTES_PER_BUCKET = 1024,
    MOST_BUCKETS = 1 << 24,
    ROW_EXTRA = 32 /* the allocator's header and rounding, and a place in the queue */
};

void table_init(struct table *table, size_t expected_bytes)
{
    *table = (struct table){.bucket_count = MIN(expected_bytes / BYTES_PER_BUCKET, MOST_BUCKETS)};
    table->used = table->bucket_count * sizeof(struct row *);
    table->buckets = memory_zeroed(table->used);
    random_fill((uint8_t *)&table->seed, sizeof table->seed);
}

void table_free(struct table *table)
{
    for (size_t i = 0; i < table->row_count; i++)
        free(table->queue[i]);
    free((void *)table->queue);
    free((void *)table->buckets);
}

size_t table_row_bytes(size_t value_size)
{
    return sizeof(struct row) + value_size + ROW_EXTRA;
}

/* Where the id's row is, or would go. */
static struct row **place_of(const struct table *table, const struct store_id *id)
{
    struct row **place = &table->buckets[store_id_bucket(id, table->seed, table->bucket_count)];
    while (*place && !store_id_equal(&(*place)->id, id))
        place = &(*place)->next_in_bucket;
    return place;
}

struct row *table_find(const struct table *table, const struct store_id *id)
{
    return *place_of(table, id);
}

/* Returns the place that the row has left. */
static size_t move_in_queue(struct table *table, struct row *row, size_t index)
{
    size_t left = row->queue_index;
    table->queue[row->queue_index = index] = row;
    return left;
}

/* Moves a gap in the queue up or down until the row belongs in it. */
static void fill_gap(struct table *table, size_t gap, struct row *row)
{
    struct row **queue = table->queue;
    while (gap && queue[(gap - 1) / 2]->expires_ms > row->expires_ms)
        gap = move_in_queue(table, queue[(gap - 1) / 2], gap);
    for (size_t child; (child = 2 * gap + 1) < table->row_count;) {
        if (child + 1 < table->row_count && queue[child + 1]->expires_ms < queue[child]->expires_ms)
            child++;
        if (queue[child]->expires_ms >= row->expires_ms)
            break;
        gap = move_in_queue(table, queue[child], gap);
    }
    move_in_queue(table, row, gap);
}

void table_add(struct table *table, const struct store_id *id, struct slice value,
               int64_t expires_ms)
{
    struct row *row = memory_alloc(sizeof *row + value.size);
    *row = (struct row){.id = *id, .expires_ms = expires_ms, .size = value.size};
    if (value.size)
        memcpy(row->value, value.data, value.size);
    *place_of(table, id) = row;
    table->used += table_row_bytes(row->size);

    if (table->row_count == table->queue_capacity) {
        table->queue_capacity = 2 * table->row_count + 1;
        table->queue =
            memory_resize((void *)table->queue, table->queue_capacity * sizeof(struct row *));
    }
    fill_gap(table, table->row_count++, row);
}

void table_remove(struct table *table, struct row *row)
{
    *place_of(table, &row->id) = row->next_in_bucket;
    table->used -= table_row_bytes(row->size);
    struct row *last = table->queue[--table->row_count];
    if (last != row)
        fill_gap(table, row->queue_index, last);
    free(row);
}

bool table_remove_expired(struct table *table, int64_t now_ms)
{
    bool has_expired = table->row_count && table->queue[0]->expires_ms <= now_ms;
    if (has_expired)
        table_remove(table, table->queue[0]);
    return has_expired;
}
