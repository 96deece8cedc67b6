/* The process's count of buffered bytes, held against `max_buffered`. Each holder keeps a
 * `struct budget_hold`, zeroed at first and set back to 0 at the end. */
#pragma once

#include "base/buffer.h"

enum {
    BUDGET_SMALL_HOLD = 16 * 1024 /* up to this, a hold may use all of the limit */
};

struct budget_hold {
    size_t size;
};

void budget_set_limit(size_t limit);
size_t budget_limit(void);
size_t budget_used(void);
/* How many requests for room have failed so far. */
size_t budget_refusals(void);
void budget_note_refusal(void);

/* How much of a limit large holds may take together. */
static inline size_t budget_for_large_holds(size_t limit)
{
    return limit - limit / 4;
}

/* Grows the hold to `size`, or returns false if that does not fit. The larger the hold, the
 * sooner it is refused, so that large bodies never crowd out small ones. */
bool budget_request(struct budget_hold *hold, size_t size);

/* The same, for a holder that can wait or do with less: a failure counts as no refusal. */
bool budget_try(struct budget_hold *hold, size_t size);

/* Whether a hold of this size would fit if there were no other. */
bool budget_could_hold(size_t size);

/* budget_request() for a buffer that is useless unless it can grow: a refusal frees it and zeroes
 * the hold. Its rivals get that room before the next is refused, so as many as fit reach their full
 * size. While the budget is full, none may start, however little it asks for. */
bool budget_request_or_free(struct budget_hold *hold, size_t size, struct buffer *buffer);

/* Sets the hold whatever the limit, for bytes that cannot be refused. */
void budget_set(struct budget_hold *hold, size_t size);
