/* Turns an HTTP/2 head into the request that HTTP/1.1 would have brought. */
#pragma once

#include "front/checks.h"
#include "http/h2_fields.h"

/* Fills all of `request` but its peer, with memory from the head's arena. */
struct refusal h2_request_read(struct h2_head *head, struct request *request,
                               bool *expects_continue);
