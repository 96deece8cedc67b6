/* Owned bytes that grow at the end. A zeroed buffer is empty and valid. */
#pragma once

#include "base/slice.h"

#include <stdarg.h>

struct buffer {
    char *data;
    size_t size;
    size_t capacity;
};

/* Sets the capacity to at least `capacity`, with no slack. For sizes known beforehand. */
void buffer_presize(struct buffer *buffer, size_t capacity);

/* Gives back the capacity that is not in use. */
void buffer_shrink(struct buffer *buffer);

/* For a large buffer that will go on growing: from here on it leaves no freed copies of itself
 * behind in the heap, where they would stay resident. */
void buffer_leave_heap(struct buffer *buffer);

/* The slow half of buffer_reserve(). */
void buffer_grow(struct buffer *buffer, size_t extra);

/* Returns room for `extra` bytes at the end. The caller adds what it wrote to `size`. */
static inline char *buffer_reserve(struct buffer *buffer, size_t extra)
{
    if (!buffer->data || extra > buffer->capacity - buffer->size)
        buffer_grow(buffer, extra);
    return buffer->data + buffer->size;
}

static inline void buffer_add(struct buffer *buffer, struct slice bytes)
{
    if (!bytes.size)
        return;
    memcpy(buffer_reserve(buffer, bytes.size), bytes.data, bytes.size);
    buffer->size += bytes.size;
}

static inline void buffer_add_byte(struct buffer *buffer, char byte)
{
    *buffer_reserve(buffer, 1) = byte;
    buffer->size++;
}

static inline struct slice buffer_slice(const struct buffer *buffer)
{
    return (struct slice){buffer->data, buffer->size};
}

void buffer_add_number(struct buffer *buffer, uint64_t number);
[[gnu::format(printf, 2, 3)]] void buffer_printf(struct buffer *buffer, const char *format, ...);

/* Removes the first `size` bytes, moving the rest down. */
void buffer_drop(struct buffer *buffer, size_t size);

/* Leaves the buffer empty and valid. */
void buffer_free(struct buffer *buffer);
