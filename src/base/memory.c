#include "base/memory.h"

#include <stdio.h>

void *memory_check(void *allocated)
{
    if (!allocated) {
        fputs("idemproxy: out of memory\n", stderr);
        abort();
    }
    return allocated;
}

void *memory_alloc(size_t size)
{
    return memory_check(malloc(size ? size : 1));
}

void *memory_zeroed(size_t size)
{
    return memory_check(calloc(1, size ? size : 1));
}

void *memory_resize(void *block, size_t size)
{
    return memory_check(realloc(block, size ? size : 1));
}
