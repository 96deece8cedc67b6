/* Where a request says that it comes from, for the log. Results are borrowed from the request. */
#pragma once

#include "http/message.h"

/* The first address that is not trusted, going back from the peer through X-Forwarded-For. Where
 * the list ends or holds no address, the last one reached. */
struct slice request_client(const struct request *request, const struct cidrs *trusted);

/* The 32 digits in a valid W3C `traceparent`, or nothing. */
struct slice request_trace_id(const struct request *request);
