/* Just enough HTTP/2 for the benchmark's own peers. Their messages are small and few at a time, so
 * a socket always has room for them. */
#pragma once

#include "base/buffer.h"

#include <nghttp2/nghttp2.h>

struct h2_message {
    nghttp2_nv fields[32];
    size_t field_count;
    struct slice body;
};

/* `text` has a line "name: value" per field, an empty line and the body. The result points into it.
 */
struct h2_message h2_parse(struct slice text);

/* Moves the start of `unsent` into a DATA frame, for an nghttp2_data_source_read_callback. */
ssize_t h2_take(struct slice *unsent, uint8_t *frame, size_t room, uint32_t *flags);

/* Reads once from a readable socket. These two return false if the connection is over. */
bool h2_read(nghttp2_session *session, int fd);

/* Sends all that is due, in one write. */
bool h2_write(nghttp2_session *session, int fd);
