#include "base/freelist.h"

#include "base/memory.h"

#include <malloc.h>
#include <string.h>

enum {
    STEP = 32,
    BINS = 256,
#if defined(__SANITIZE_ADDRESS__)
    CAPACITY = 0 /* a kept block would hide its use after free */
#else
    CAPACITY = 768 * 1024 /* what about a hundred requests under way need */
#endif
};

struct block {
    struct block *next;
};

/* Bin n holds blocks of at least n steps. */
static thread_local struct block *bins[BINS];
static thread_local size_t kept, capacity;

static void clear_bins(void)
{
    for (size_t bin = 0; bin < BINS; bin++) {
        for (struct block *block; (block = bins[bin]);) {
            bins[bin] = block->next;
            free(block);
        }
    }
    kept = 0;
}

void freelist_start(void)
{
    capacity = CAPACITY;
}

void freelist_stop(void)
{
    capacity = 0;
    clear_bins();
}

void *freelist_alloc(size_t size)
{
    size_t bin = (size + STEP - 1) / STEP;
    if (bin >= BINS || !capacity)
        return memory_alloc(size);
    struct block *block = bins[bin];
    if (!block)
        return memory_alloc(bin * STEP);
    bins[bin] = block->next;
    kept -= bin * STEP;
    return block;
}

void *freelist_grow(void *block, size_t used, size_t size)
{
    if (size >= (size_t)BINS * STEP || !capacity)
        return memory_resize(block, size);
    void *grown = freelist_alloc(size);
    if (used)
        memcpy(grown, block, used);
    freelist_free(block);
    return grown;
}

void freelist_free(void *block)
{
    if (!block)
        return;
    size_t bin = capacity ? malloc_usable_size(block) / STEP : 0;
    if (!bin || bin >= BINS) {
        free(block);
        return;
    }
    /* Starting afresh gets rid of sizes that are no longer in demand. */
    if (kept > capacity)
        clear_bins();
    *(struct block *)block = (struct block){bins[bin]};
    bins[bin] = block;
    kept += bin * STEP;
}
