/* Small blocks, kept by a busy thread for its next request. evhttp alone allocates some sixty per
 * request, and glibc keeps only seven of a size at hand. They are ordinary malloc() blocks, so
 * either kind of block may go to free() or to spare_give(). */
#pragma once

#include <stddef.h>

/* Between these two calls, this thread keeps what it gives. */
void spare_start(void);
void spare_stop(void);

__attribute__((returns_nonnull)) void *spare_take(size_t size);
void spare_give(void *block);
