/* The process's count of buffered bytes, held against `max_buffered`. Each holder keeps a
 * `struct share`, zeroed at first and set back to 0 at the end. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct share {
    size_t size;
};

void budget_set_limit(size_t limit);
size_t budget_used(void);

/* How much of a limit large shares may take together. */
static inline size_t budget_for_large_shares(size_t limit)
{
    return limit - limit / 4;
}

/* Grows the share to `size`, or returns false if that does not fit. The larger the share, the
 * sooner it is refused, so that large bodies never crowd out small ones. */
bool budget_request(struct share *share, size_t size);

/* Sets the share whatever the limit, for bytes that cannot be refused. */
void budget_set(struct share *share, size_t size);
