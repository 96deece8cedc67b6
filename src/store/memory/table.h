/* Values in the heap, by id and by time of expiry. Its user does the locking. */
#pragma once

#include "store/store.h"

struct row {
    struct row *next_in_bucket;
    struct store_id id;
    int64_t expires_ms;
    size_t queue_index, size;
    char value[];
};

struct table {
    size_t used; /* bytes, with all overhead */
    struct row **buckets;
    size_t bucket_count; /* fixed, so a scan needs only a bucket's number to go on */
    uint64_t seed;
    struct row **queue; /* a binary heap, with the first to expire on top */
    size_t row_count, queue_capacity;
};

void table_init(struct table *table, size_t expected_bytes);
void table_free(struct table *table);

/* What a row adds to `used`. */
size_t table_row_bytes(size_t value_size);

/* Live or expired; null if there is none. */
struct row *table_find(const struct table *table, const struct store_id *id);

/* The id must have no row. */
void table_add(struct table *table, const struct store_id *id, struct slice value,
               int64_t expires_ms);
void table_remove(struct table *table, struct row *row);

/* Removes one row that has expired. False if there is none. */
bool table_remove_expired(struct table *table, int64_t now_ms);
