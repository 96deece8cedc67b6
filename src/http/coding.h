/* Decoding a gzip or deflate body a piece at a time, for a client that cannot take it as it is. */
#pragma once

#include "http/message.h"

enum coding {
    CODING_AS_STORED,
    CODING_GZIP,
    CODING_DEFLATE
};

/* Which coding to undo so that `request` can take an answer with these lines. */
enum coding coding_to_undo(const struct headers *answer, const struct request *request);

enum decoder_status {
    DECODER_MORE,
    DECODER_DONE,
    DECODER_CORRUPT
};

struct decoder;

/* Copies `body`. */
struct decoder *decoder_new(enum coding coding, struct slice body);

/* `piece` is valid until the next call. */
enum decoder_status decoder_next(struct decoder *decoder, struct slice *piece);

void decoder_free(struct decoder *decoder);
