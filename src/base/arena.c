#include "base/arena.h"

#include "base/freelist.h"

enum {
    FIRST_BLOCK_SIZE = 480, /* most arenas need no more */
    BLOCK_SIZE = 4000
};

struct arena_block {
    struct arena_block *previous;
    alignas(ARENA_ALIGNMENT) char bytes[];
};

void arena_init(struct arena *arena, void *memory, size_t size)
{
    *arena = (struct arena){.next = memory, .room = size};
}

static char *add_block(struct arena *arena, size_t size)
{
    struct arena_block *block = freelist_alloc(sizeof *block + size);
    block->previous = arena->blocks;
    arena->blocks = block;
    arena->size += size;
    return block->bytes;
}

void *arena_grow(struct arena *arena, size_t size)
{
    if (size > BLOCK_SIZE / 2)
        return add_block(arena, size);
    size_t room = !arena->next && size <= FIRST_BLOCK_SIZE ? FIRST_BLOCK_SIZE : BLOCK_SIZE;
    char *block = add_block(arena, room);
    arena->next = block + size;
    arena->room = room - size;
    return block;
}

void *arena_zeroed(struct arena *arena, size_t size)
{
    return memset(arena_alloc(arena, size), 0, size);
}

struct slice arena_copy(struct arena *arena, struct slice bytes)
{
    char *copy = arena_alloc(arena, bytes.size + 1);
    if (bytes.size)
        memcpy(copy, bytes.data, bytes.size);
    copy[bytes.size] = '\0';
    return (struct slice){copy, bytes.size};
}

struct slice arena_take(struct arena *arena, struct buffer *buffer)
{
    struct slice copy = arena_copy(arena, buffer_slice(buffer));
    buffer_free(buffer);
    return copy;
}

void arena_free(struct arena *arena)
{
    struct arena_block *block = arena->blocks;
    *arena = (struct arena){};
    while (block) {
        struct arena_block *previous = block->previous;
        freelist_free(block);
        block = previous;
    }
}
