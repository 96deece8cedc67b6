/* Header lines to and from nghttp2. */
#pragma once

#include "http/headers.h"

#include <nghttp2/nghttp2.h>

/* A head or trailers, as received. nghttp2 has checked which pseudo-headers there are and their
 * order, refused the lines that belong to HTTP/1 connections, and will hold the body to any
 * Content-Length. */
struct h2_head {
    int32_t stream_id;
    bool ends_stream;
    bool is_too_large; /* lines are missing */
    size_t size;       /* as HTTP/1 would spell it */
    struct slice method, scheme, authority, path, status;
    struct headers headers; /* the other lines, with names in lower case */
    struct arena arena;     /* has all of it, and is the reader's to use too */
};

/* Copies a line into `head`, or returns false if HTTP/1 could not carry it. */
bool h2_head_add(struct h2_head *head, struct slice name, struct slice value, size_t max_size);

/* Its Content-Length, or LENGTH_UNKNOWN. */
int64_t h2_head_length(const struct h2_head *head);

void h2_head_free(struct h2_head *head);

/* Lines to send. Names and values are borrowed; nghttp2 copies them, and lowers the names' case. */
struct h2_fields {
    nghttp2_nv *lines;
    size_t count, capacity;
};

struct h2_fields h2_fields_with_room(size_t capacity, struct arena *arena);
void h2_fields_add(struct h2_fields *fields, struct slice name, struct slice value);
void h2_fields_add_line(struct h2_fields *fields, const struct header *line);

/* Those that are not for one hop only. */
void h2_fields_add_forwarded(struct h2_fields *fields, const struct headers *headers);
