/* Allocations that are freed together. A zeroed arena is empty and valid. */
#pragma once

#include "base/buffer.h"

enum {
    ARENA_ALIGNMENT = 8
};

struct arena {
    struct arena_block *blocks;
    char *next;
    size_t room;
    size_t size; /* of its own blocks together */
};

/* Starts an arena that uses the caller's memory, aligned for a pointer, before any of its own. */
void arena_init(struct arena *arena, void *memory, size_t size);

/* The slow half of arena_alloc(). */
void *arena_grow(struct arena *arena, size_t size);

/* Aligned for pointers and 64-bit numbers. */
static inline void *arena_alloc(struct arena *arena, size_t size)
{
    size = (size + ARENA_ALIGNMENT - 1) & ~(size_t)(ARENA_ALIGNMENT - 1);
    if (size > arena->room || !arena->next)
        return arena_grow(arena, size);
    arena->next += size;
    arena->room -= size;
    return arena->next - size;
}

void *arena_zeroed(struct arena *arena, size_t size);

/* The copy is followed by a NUL, so its `data` also serves as a C string. */
struct slice arena_copy(struct arena *arena, struct slice bytes);

/* The same for text that was put together in `buffer`, which is freed. */
struct slice arena_take(struct arena *arena, struct buffer *buffer);

/* Like arena_copy(), with each byte converted. */
static inline struct slice arena_convert(struct arena *arena, struct slice text,
                                         char (*convert)(char))
{
    char *copy = arena_alloc(arena, text.size + 1);
    for (size_t i = 0; i < text.size; i++)
        copy[i] = convert(text.data[i]);
    copy[text.size] = '\0';
    return (struct slice){copy, text.size};
}

void arena_free(struct arena *arena);
