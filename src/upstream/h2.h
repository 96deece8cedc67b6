#pragma once

#include "upstream/upstream.h"

/* upstream_open() over HTTP/2, for a request whose `authority` is final. */
struct stream *h2_open(struct pool *pool, const struct upstream_request *request,
                       const struct stream_events *events, void *owner);
