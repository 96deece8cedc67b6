/* The request as the upstream gets it. */
#pragma once

#include "proxy/exchange.h"

/* The client's end-to-end lines, with those that every hop adds. */
struct headers forward_headers(const struct exchange *exchange, struct arena *arena);

/* Opens `exchange->upstream`. */
void forward_request(struct exchange *exchange, const struct stream_events *events);

/* Whether the body follows from the client, and is not sent with the head. */
static inline bool forward_streams_body(const struct exchange *exchange)
{
    return !exchange->upload.is_whole && exchange->request.length != 0;
}
