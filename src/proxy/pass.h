/* The step for a request without a claim: both bodies stream, each held back by its slower side. */
#pragma once

#include "http/stream.h"

struct exchange;

struct pass {
    bool has_head; /* of the response */
};

/* Sends the upload if that is whole, and otherwise streams the body from the client. */
void pass_begin(struct exchange *exchange);
void pass_on_data(struct exchange *exchange, struct slice piece);
void pass_on_end(struct exchange *exchange, const struct headers *trailers);
void pass_on_client_gone(struct exchange *exchange);
