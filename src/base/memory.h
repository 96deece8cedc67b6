/* Allocation that cannot fail. Out of memory, the daemon aborts: a crash never breaks the promise,
 * while a half-handled error might. Release with free(). */
#pragma once

#include <stddef.h>
#include <stdlib.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))
#define CONTAINER_OF(pointer, type, member) \
    ((type *)(void *)((char *)(pointer) - offsetof(type, member)))

/* Returns its argument, which is what some library's allocating function returned. */
[[gnu::returns_nonnull]] void *memory_check(void *allocated);

[[gnu::returns_nonnull]] void *memory_alloc(size_t size);
[[gnu::returns_nonnull]] void *memory_zeroed(size_t size);
[[gnu::returns_nonnull]] void *memory_resize(void *block, size_t size);
