/* A message's header lines, in order, never merged or split. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"

/* The names that the proxy acts on, recognised once per line. */
enum header_kind {
    HEADER_OTHER,
    HEADER_ACCEPT_ENCODING,
    HEADER_AUTHORIZATION,
    HEADER_CONTENT_ENCODING,
    HEADER_CONTENT_TYPE,
    HEADER_COOKIE,
    HEADER_DATE,
    HEADER_EXPECT,
    HEADER_FORWARDED,
    HEADER_HOST,
    HEADER_IDEMPOTENCY_STATUS, /* and the two replay markers */
    HEADER_ORIGIN,
    HEADER_SET_COOKIE,
    HEADER_X_FORWARDED_FOR,
    HEADER_X_FORWARDED_HOST,
    HEADER_X_FORWARDED_PROTO,
    HEADER_X_FORWARDED_OTHER,
    HEADER_X_REQUEST_ID,
    /* From here on, each hop writes its own. */
    HEADER_CONNECTION,
    HEADER_CONTENT_LENGTH,
    HEADER_FORWARDING_LOOKALIKE, /* of X-Forwarded-For, -Host or -Proto */
    HEADER_IDEMPOTENCY_ATTEMPT,
    HEADER_IDEMPOTENCY_RECORD,
    HEADER_TE,
    HEADER_TRAILER,
    HEADER_TRANSFER_ENCODING,
    HEADER_UPGRADE,
    HEADER_OTHER_HOP_BY_HOP
};

struct header {
    struct slice name, value; /* the value is trimmed */
    enum header_kind kind;
    bool is_for_this_hop; /* named in Connection */
    bool is_implied;      /* not sent, but it counts for the request's identity */
};

/* Zeroed, it is empty. The array lives in an arena; names and values are borrowed. */
struct headers {
    struct header *lines;
    size_t count, capacity;
};

/* CGI and its heirs hand an application X_A, and often X.A, under the same name as X-A. So such a
 * lookalike is removed where the real header is, but never has the real header's meaning. */
enum header_kind header_kind_of(struct slice name);

static inline bool header_is_hop_by_hop(enum header_kind kind)
{
    return kind >= HEADER_CONNECTION;
}

static inline bool header_is_forwarded(const struct header *line)
{
    return !header_is_hop_by_hop(line->kind) && !line->is_for_this_hop && !line->is_implied;
}

/* Forwarded or X-Forwarded-*, however it is spelled. */
bool header_is_forwarding(const struct header *line);

/* Empty, with room for this many lines. */
struct headers headers_with_room(size_t capacity, struct arena *arena);

void headers_append(struct headers *headers, struct arena *arena, struct header line);
void headers_add(struct headers *headers, struct arena *arena, struct slice name,
                 struct slice value);

/* Content-Encoding, or a digest of the body. */
bool header_describes_coded_bytes(const struct header *line);

void headers_remove_if(struct headers *headers, bool (*matches)(const struct header *line));

/* The first such line, or null. */
const struct header *headers_find(const struct headers *headers, enum header_kind kind);

/* Whether `token` is in the comma-separated list of any such line, ignoring case. */
bool headers_have_token(const struct headers *headers, enum header_kind kind, struct slice token);

/* Marks the lines that a Connection line in `framing` names, and their lookalikes. False if it
 * names absurdly many. */
bool headers_mark_hop_by_hop(struct headers *headers, const struct headers *framing);

/* The media type of the first Content-Type, without parameters and in the case it came in. */
struct slice headers_media_type(const struct headers *headers);

/* A copy of the trailers that may go on. None may pose as a line that the proxy acts on. */
struct headers trailers_copy(const struct headers *trailers, struct arena *arena);

/* Copies names and values too. */
struct headers headers_copy(const struct headers *headers, struct arena *arena);

/* Appends "name: value" and CRLF. */
void header_write(struct buffer *out, struct slice name, struct slice value);

/* Whether `text` may be a method or a header's name. */
bool http_is_token(struct slice text);

/* Whether `text` may be a header's value: no control characters but tabs. */
bool http_is_field_value(struct slice text);
