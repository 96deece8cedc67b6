/* The text of HTTP/1 heads: the request that an upstream gets, and the response that it gives. */
#pragma once

#include "upstream/upstream.h"

static inline bool request_is_chunked(const struct upstream_request *request)
{
    return request->streams_body ? request->length == LENGTH_UNKNOWN : request->trailers.count != 0;
}

/* Leaves out the final empty line, so that Connection can still be added. */
void h1_format_request(struct buffer *out, const struct upstream_request *request);

/* Takes a head that head_scan() found complete. Returns what is wrong with it, or null. */
const char *h1_parse_response(struct slice head, struct response *response, bool *is_http_1_0,
                              struct arena *arena);
