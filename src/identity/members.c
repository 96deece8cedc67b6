#include "identity/members.h"

#include "base/memory.h"

enum {
    ARENA_CAPACITY = 32,
    INSERTION_LIMIT = 48,
    STACK_LIMIT = 2048,
    CHECKSUM_SIZE = 4
};

void members_init(struct members *members, struct arena *arena)
{
    *members = (struct members){
        .items = arena_alloc(arena, ARENA_CAPACITY * sizeof *members->items),
        .capacity = ARENA_CAPACITY,
    };
}

void members_free(struct members *members)
{
    if (members->capacity > ARENA_CAPACITY)
        free(members->items);
    *members = (struct members){};
}

bool members_grow(struct members *members)
{
    if (members->capacity >= MEMBERS_LIMIT)
        return false;
    size_t size = members->capacity * sizeof *members->items;
    members->items = members->capacity > ARENA_CAPACITY
                         ? memory_resize(members->items, 2 * size)
                         : memcpy(memory_alloc(2 * size), members->items, size);
    members->capacity *= 2;
    return true;
}

static void sort_by_insertion(struct member *items, size_t count)
{
    for (size_t i = 1; i < count; i++) {
        struct member moved = items[i];
        size_t at = i;
        for (; at && items[at - 1].rank > moved.rank; at--)
            items[at] = items[at - 1];
        items[at] = moved;
    }
}

static uint8_t checksum_byte(const struct member *member, unsigned index)
{
    return (uint8_t)(member->rank >> (32 + 8 * index));
}

/* By the checksum alone, a byte at a time. Each pass is stable, so equals stay as they came.
 * Not inlined, to keep its frame out of the JSON reader's recursion. */
[[gnu::noinline]] static void sort_by_radix(struct member *items, size_t count)
{
    uint32_t next[CHECKSUM_SIZE][256] = {};
    for (size_t i = 0; i < count; i++)
#pragma GCC unroll 4
        for (unsigned pass = 0; pass < CHECKSUM_SIZE; pass++)
            next[pass][checksum_byte(&items[i], pass)]++;

    struct member on_stack[STACK_LIMIT];
    struct member *scratch = count > STACK_LIMIT ? memory_alloc(count * sizeof *scratch) : on_stack;
    for (unsigned pass = 0; pass < CHECKSUM_SIZE; pass++) {
        for (uint32_t byte = 0, start = 0; byte < 256; byte++) {
            uint32_t size = next[pass][byte];
            next[pass][byte] = start;
            start += size;
        }
        struct member *from = pass % 2 ? scratch : items, *to = pass % 2 ? items : scratch;
        for (size_t i = 0; i < count; i++)
            to[next[pass][checksum_byte(&from[i], pass)]++] = from[i];
    }
    if (scratch != on_stack)
        free(scratch);
}

static int compare_names(const void *left, const void *right, void *text)
{
    struct slice a = member_name(left, text), b = member_name(right, text);
    int order = slice_compare(a, b);
    return order ? order : (a.data > b.data) - (a.data < b.data);
}

static bool checksums_equal(const struct member *a, const struct member *b)
{
    return a->rank >> 32 == b->rank >> 32;
}

/* Sorts the members that share the first one's checksum, and returns their number. Nearly always
 * they share its name too, and are in order already. */
static size_t sort_tie(struct member *items, size_t count, const char *text)
{
    size_t size = 1;
    bool in_order = true;
    for (; size < count && checksums_equal(items, &items[size]); size++)
        in_order = in_order && compare_names(&items[size - 1], &items[size], (void *)text) < 0;
    if (!in_order)
        qsort_r(items, size, sizeof *items, compare_names, (void *)text);
    return size;
}

void members_sort(struct member *items, size_t count, const char *text)
{
    if (count > INSERTION_LIMIT)
        sort_by_radix(items, count);
    else
        sort_by_insertion(items, count);
    for (size_t i = 0; i + 1 < count; i++)
        if (checksums_equal(&items[i], &items[i + 1]))
            i += sort_tie(items + i, count - i, text) - 1;
}
