/* A record's response, under AES-256-GCM. */
#pragma once

#include "engine/pieces.h"

struct stored_response {
    struct slice reason;
    struct headers headers;
    struct slice body;
    struct headers trailers;
};

/* Whether it is too large to go into a record. */
bool seal_needs_pieces(const struct stored_response *response);

/* Seals a large response a piece at a time, so that there is never a second copy of it. */
struct sealer;

/* Appends the encoding of `record`, done with this response. `key` is the caller's, or for
 * SEAL_OPERATOR the secret's. A token must seal only one response.
 *
 * Returns null if the response went into the record. Otherwise the sealer makes its pieces; it
 * borrows the body, which must not change. */
struct sealer *seal_record(const struct record *record, const struct stored_response *response,
                           const struct sha256 *key, struct buffer *out);

const struct pieces *sealer_pieces(const struct sealer *sealer);

/* Appends a piece's stored value. Any order will do, but going back starts the work anew. */
void sealer_add_piece(struct sealer *sealer, size_t number, struct buffer *out);

void sealer_free(struct sealer *sealer);

/* Opens the response in a done record into the arena; one of format 1 is borrowed from the record.
 * False if it was altered, is in pieces, or if its key is missing. `caller_key` may be null. */
bool seal_open(const struct record *record, const struct sha256 *caller_key,
               const struct secrets *secrets, struct stored_response *response,
               struct arena *arena);

/* The key of this one response. False if what it is made from is missing. */
bool seal_find_key(const struct record *record, const struct sha256 *caller_key,
                   const struct secrets *secrets, struct sha256 *response_key);

/* Opens the joined pieces in place. The response borrows from them and from the arena. */
bool seal_open_pieces(const struct sha256 *response_key, struct buffer *sealed,
                      struct stored_response *response, struct arena *arena);
