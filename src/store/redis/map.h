/* Which primary holds which keys. Outside a cluster, one holds them all. */
#pragma once

#include "base/slice.h"

enum {
    REDIS_SLOTS = 16384
};

struct redis_node;

struct redis_range {
    int64_t first, last; /* slots */
    struct redis_node *node;
};

/* A zeroed map is empty and valid. */
struct redis_map {
    struct redis_range *ranges; /* in order */
    size_t count;
};

int64_t redis_slot(struct slice key);

/* Copies `ranges`, which may be in any order. With none, it frees the map. */
void redis_map_set(struct redis_map *map, const struct redis_range *ranges, size_t count);

/* Null leaves the map empty. */
void redis_map_set_all(struct redis_map *map, struct redis_node *node);

/* Null if nobody serves the slot. */
struct redis_node *redis_map_owner(const struct redis_map *map, int64_t slot);

bool redis_map_has(const struct redis_map *map, const struct redis_node *node);

/* The next slot after `slot` that is the first of some primary's, or is nobody's. At the end,
 * REDIS_SLOTS. From slot 0, this visits each primary once. */
int64_t redis_map_next_primary(const struct redis_map *map, int64_t slot);

/* Differs when a slot has changed hands. */
uint32_t redis_map_checksum(const struct redis_map *map);
