#include "base/budget.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdint.h>

enum {
    MEDIUM_HOLD = 1024 * 1024
};

static atomic_size_t used, refusals;
static atomic_size_t limit = SIZE_MAX;

void budget_set_limit(size_t new_limit)
{
    limit = new_limit;
}

size_t budget_limit(void)
{
    return limit;
}

size_t budget_used(void)
{
    return used;
}

size_t budget_refusals(void)
{
    return refusals;
}

void budget_note_refusal(void)
{
    refusals++;
}

/* Large holds may fill three quarters of the limit, and medium ones seven eighths. */
static size_t ceiling_for(size_t size)
{
    size_t all = limit;
    if (size > MEDIUM_HOLD)
        return budget_for_large_holds(all);
    return size > BUDGET_SMALL_HOLD ? all - all / 8 : all;
}

bool budget_could_hold(size_t size)
{
    return size <= ceiling_for(size);
}

bool budget_try(struct budget_hold *hold, size_t size)
{
    if (size <= hold->size)
        return true;
    size_t extra = size - hold->size, ceiling = ceiling_for(size), before = used;
    do {
        if (extra > ceiling || before > ceiling - extra)
            return false;
    } while (!atomic_compare_exchange_weak(&used, &before, before + extra));
    hold->size = size;
    return true;
}

bool budget_request(struct budget_hold *hold, size_t size)
{
    if (budget_try(hold, size))
        return true;
    refusals++;
    return false;
}

bool budget_request_or_free(struct budget_hold *hold, size_t size, struct buffer *buffer)
{
    static pthread_mutex_t one_refusal_at_a_time = PTHREAD_MUTEX_INITIALIZER;
    if (!hold->size && !buffer->size && used >= limit) {
        refusals++;
        return false;
    }
    if (budget_try(hold, size))
        return true;

    pthread_mutex_lock(&one_refusal_at_a_time);
    bool fits = budget_request(hold, size);
    if (!fits) {
        buffer_free(buffer);
        budget_set(hold, 0);
    }
    pthread_mutex_unlock(&one_refusal_at_a_time);
    return fits;
}

void budget_set(struct budget_hold *hold, size_t size)
{
    if (size != hold->size)
        used += size - hold->size; /* wraps around to a subtraction */
    hold->size = size;
}
