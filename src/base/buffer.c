#include "base/buffer.h"

#include "base/freelist.h"
#include "base/memory.h"
#include "base/text.h"

#include <stdio.h>

enum {
    SMALLEST_CAPACITY = 512,
    THREAD_HEAP_SIZE = 64 * 1024 * 1024
};

void buffer_presize(struct buffer *buffer, size_t capacity)
{
    if (capacity <= buffer->capacity)
        return;
    buffer->data = freelist_grow(buffer->data, buffer->size, capacity);
    buffer->capacity = capacity;
}

void buffer_shrink(struct buffer *buffer)
{
    buffer->data = memory_resize(buffer->data, buffer->size);
    buffer->capacity = buffer->size;
}

/* glibc gives a block that no heap can hold a mapping of its own, which it keeps at any size. */
void buffer_leave_heap(struct buffer *buffer)
{
    buffer_presize(buffer, THREAD_HEAP_SIZE);
    buffer_shrink(buffer);
}

void buffer_grow(struct buffer *buffer, size_t extra)
{
    size_t needed = buffer->size + extra;
    size_t grown = buffer->capacity ? buffer->capacity + buffer->capacity / 2 : SMALLEST_CAPACITY;
    buffer_presize(buffer, needed > grown ? needed : grown);
}

void buffer_add_number(struct buffer *buffer, uint64_t number)
{
    char digits[TEXT_NUMBER_SIZE];
    buffer_add(buffer, text_number(number, digits));
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
    char *text = nullptr;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    buffer_add(buffer, (struct slice){memory_check(size < 0 ? nullptr : text), (size_t)size});
    free(text);
}

void buffer_drop(struct buffer *buffer, size_t size)
{
    buffer->size -= size;
    if (size && buffer->size)
        memmove(buffer->data, buffer->data + size, buffer->size);
}

void buffer_free(struct buffer *buffer)
{
    freelist_free(buffer->data);
    *buffer = (struct buffer){};
}
