/* The step that feeds a whole body to the client as fast as it reads, so that a slow reader needs
 * no copy of its own. */
#pragma once

#include "base/shared_body.h"
#include "http/message.h"

struct exchange;

enum {
    /* A body up to this size needs no such step: reply_whole() sends it at once. */
    SEND_PIECE_SIZE = 64 * 1024
};

struct send {
    struct shared_body *body;
    size_t sent;
    struct headers trailers;
};

/* Takes over one reference to `body`. It ends the exchange, perhaps before it returns. */
void send_begin(struct exchange *exchange, struct response *response, struct shared_body *body);
void send_on_drained(struct exchange *exchange);
void send_free(struct send *send);
