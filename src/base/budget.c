#include "base/budget.h"

#include <stdatomic.h>
#include <stdint.h>

enum {
    SMALL_SHARE = 16 * 1024,
    MEDIUM_SHARE = 1024 * 1024
};

static atomic_size_t used;
static atomic_size_t limit = SIZE_MAX;

void budget_set_limit(size_t new_limit)
{
    limit = new_limit;
}

size_t budget_used(void)
{
    return used;
}

static size_t ceiling_for(size_t size)
{
    size_t all = limit;
    if (size > MEDIUM_SHARE)
        return budget_for_large_shares(all);
    return size > SMALL_SHARE ? all - all / 8 : all;
}

bool budget_request(struct share *share, size_t size)
{
    if (size <= share->size)
        return true;
    size_t extra = size - share->size, ceiling = ceiling_for(size), before = used;
    do {
        if (extra > ceiling || before > ceiling - extra)
            return false;
    } while (!atomic_compare_exchange_weak(&used, &before, before + extra));
    share->size = size;
    return true;
}

void budget_set(struct share *share, size_t size)
{
    if (size != share->size)
        used += size - share->size; /* wraps around to a subtraction */
    share->size = size;
}
