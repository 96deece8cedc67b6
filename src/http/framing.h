/* Where a message ends. llhttp takes the body out of its chunks. */
#pragma once

#include "http/message.h"

#include <llhttp.h>

enum message_kind {
    MESSAGE_REQUEST,
    MESSAGE_RESPONSE,
    MESSAGE_RESPONSE_WITHOUT_BODY /* whatever its headers say */
};

/* Where a chunked body's next byte belongs. */
enum chunk_state {
    CHUNK_SIZE,
    CHUNK_AFTER_SIZE,
    CHUNK_EXTENSION,
    CHUNK_QUOTED,
    CHUNK_ESCAPED,
    CHUNK_AFTER_LINE,
    CHUNK_DATA,
    CHUNK_TRAILERS
};

struct framing {
    void (*on_body)(struct framing *framing, struct slice piece);

    int64_t length; /* as declared, or LENGTH_UNKNOWN */
    bool chunked;
    bool keep_alive;
    bool complete;
    const char *failure; /* static text */
    bool coding_unknown; /* the failure is a transfer coding other than chunked */

    enum message_kind kind;
    int64_t received; /* of a body that is not chunked */

    llhttp_t parser;
    enum chunk_state state;
    const char *unchecked; /* where the bytes begin that are not known to be body */
    size_t overhead;       /* their number since the last body byte */
    bool after_carriage_return;
    struct buffer trailer_text;
    struct arena trailer_arena;
    struct headers trailers;
};

/* `framing` is zeroed but for `on_body`, or left from an earlier message. `headers` holds at least
 * the Connection, Content-Length and Transfer-Encoding lines. */
bool framing_begin(struct framing *framing, enum message_kind kind, bool is_http_1_0,
                   const struct headers *headers);

/* Returns how much of `input` belongs to this message. Chunk extensions are checked and
 * dropped. */
size_t framing_feed(struct framing *framing, struct slice input);

/* Empty until the message is complete. They last until framing_begin() or framing_free(). */
static inline const struct headers *framing_trailers(const struct framing *framing)
{
    return &framing->trailers;
}

/* Frees the trailers. The rest stays readable. */
void framing_free(struct framing *framing);

/* Whether nothing but a clean close marks the end. */
static inline bool framing_ends_at_close(const struct framing *framing)
{
    return !framing->complete && !framing->chunked && framing->length == LENGTH_UNKNOWN;
}
