#include "h2.h"

#include "base/memory.h"
#include "message.h"

#include <sys/socket.h>

struct h2_message h2_parse(struct slice text)
{
    struct h2_message message = {};
    for (;;) {
        const char *line = text.data, *end = memmem(line, text.size, "\r\n", 2);
        require(end != nullptr, "a head without an end");
        size_t size = (size_t)(end - line);
        text = slice_after(text, size + 2);
        if (!size)
            break;
        const char *colon = memmem(line, size, ": ", 2);
        require(colon && message.field_count < COUNT_OF(message.fields), "a bad field");
        message.fields[message.field_count++] = (nghttp2_nv){.name = (uint8_t *)line,
                                                             .namelen = (size_t)(colon - line),
                                                             .value = (uint8_t *)colon + 2,
                                                             .valuelen = (size_t)(end - colon) - 2};
    }
    message.body = text;
    return message;
}

ssize_t h2_take(struct slice *unsent, uint8_t *frame, size_t room, uint32_t *flags)
{
    size_t size = unsent->size < room ? unsent->size : room;
    memcpy(frame, unsent->data, size);
    *unsent = slice_after(*unsent, size);
    if (!unsent->size)
        *flags |= NGHTTP2_DATA_FLAG_EOF;
    return (ssize_t)size;
}

bool h2_read(nghttp2_session *session, int fd)
{
    static uint8_t bytes[1 << 16];
    ssize_t got = recv(fd, bytes, sizeof bytes, 0);
    return got > 0 && nghttp2_session_mem_recv(session, bytes, (size_t)got) == got;
}

bool h2_write(nghttp2_session *session, int fd)
{
    static struct buffer frames;
    const uint8_t *bytes;
    ssize_t size;
    for (frames.size = 0; (size = nghttp2_session_mem_send(session, &bytes)) > 0;) {
        memcpy(buffer_reserve(&frames, (size_t)size), bytes, (size_t)size);
        frames.size += (size_t)size;
    }
    return size == 0 && (!frames.size ||
                         send(fd, frames.data, frames.size, MSG_NOSIGNAL) == (ssize_t)frames.size);
}
