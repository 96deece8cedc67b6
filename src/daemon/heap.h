/* How much freed memory the process keeps. Fresh pages cost more than proxying the bytes in them,
 * so some is kept; but glibc, left to itself, keeps more than any count of buffered bytes allows.
 */
#pragma once

#include "base/timer.h"

void heap_configure(size_t max_buffered, size_t workers);

/* From now on, `timer` returns the holes in the heap to the system every few seconds. */
void heap_start_trimming(struct timer *timer, struct loop *loop);
