/* Small blocks, kept by a busy thread for its next request. evhttp alone allocates some twenty per
 * request, and glibc keeps only seven of a size at hand. They are ordinary malloc() blocks, so
 * either kind of block may go to free() or to freelist_free(). */
#pragma once

#include <stddef.h>

/* Between these two calls, this thread keeps what it gives. */
void freelist_start(void);
void freelist_stop(void);

[[gnu::returns_nonnull]] void *freelist_alloc(size_t size);

/* Keeps the first `used` bytes. With realloc(), one size would run out and another pile up. */
[[gnu::returns_nonnull]] void *freelist_grow(void *block, size_t used, size_t size);

void freelist_free(void *block);
