#include "store/redis/map.h"

#include "store/redis/node.h"

#include <zlib.h>

/* What is between the first braces, if anything; otherwise the whole key. */
static struct slice hashed_part(struct slice key)
{
    struct slice rest = key;
    slice_cut(&rest, '{');
    struct slice after = rest;
    struct slice tag = slice_cut(&after, '}');
    return tag.size && tag.size < rest.size ? tag : key;
}

/* CRC-16/XMODEM, a byte at a time. */
int64_t redis_slot(struct slice key)
{
    struct slice part = hashed_part(key);
    uint16_t crc = 0;
    for (size_t i = 0; i < part.size; i++) {
        unsigned top = (unsigned)(crc >> 8) ^ (uint8_t)part.data[i];
        top ^= top >> 4;
        crc = (uint16_t)((unsigned)crc << 8 ^ top << 12 ^ top << 5 ^ top);
    }
    return crc % REDIS_SLOTS;
}

static int compare_ranges(const void *left, const void *right)
{
    const struct redis_range *a = left, *b = right;
    return (a->first > b->last) - (a->last < b->first);
}

void redis_map_set(struct redis_map *map, const struct redis_range *ranges, size_t count)
{
    free(map->ranges);
    *map = (struct redis_map){nullptr, count};
    if (!count)
        return;
    map->ranges = memcpy(memory_alloc(count * sizeof *ranges), ranges, count * sizeof *ranges);
    qsort(map->ranges, count, sizeof *ranges, compare_ranges);
}

void redis_map_set_all(struct redis_map *map, struct redis_node *node)
{
    redis_map_set(map, &(struct redis_range){0, REDIS_SLOTS - 1, node}, node ? 1 : 0);
}

static const struct redis_range *find_range(const struct redis_map *map, int64_t slot)
{
    struct redis_range wanted = {slot, slot, nullptr};
    return map->count ? bsearch(&wanted, map->ranges, map->count, sizeof wanted, compare_ranges)
                      : nullptr;
}

struct redis_node *redis_map_owner(const struct redis_map *map, int64_t slot)
{
    const struct redis_range *range = find_range(map, slot);
    return range ? range->node : nullptr;
}

static const struct redis_range *first_range_of(const struct redis_map *map,
                                                const struct redis_node *node)
{
    for (size_t i = 0; i < map->count; i++)
        if (map->ranges[i].node == node)
            return &map->ranges[i];
    return nullptr;
}

bool redis_map_has(const struct redis_map *map, const struct redis_node *node)
{
    return first_range_of(map, node) != nullptr;
}

int64_t redis_map_next_primary(const struct redis_map *map, int64_t slot)
{
    for (const struct redis_range *range = find_range(map, slot); range;) {
        slot = range->last + 1;
        range = find_range(map, slot);
        if (range && range == first_range_of(map, range->node))
            break;
    }
    return slot;
}

uint32_t redis_map_checksum(const struct redis_map *map)
{
    unsigned long sum = 0;
    for (size_t i = 0; i < map->count; i++) {
        const struct redis_range *range = &map->ranges[i];
        struct endpoint_text address = endpoint_format(&range->node->endpoint);
        sum = crc32_z(sum, (const uint8_t *)&range->last, sizeof range->last);
        sum = crc32_z(sum, (const uint8_t *)address.text, strlen(address.text));
    }
    return (uint32_t)sum;
}
