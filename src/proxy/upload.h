/* The step that collects a guarded request's body, within `max_request_body` and `max_buffered`. */
#pragma once

#include "base/budget.h"
#include "http/headers.h"

struct exchange;

struct upload {
    struct buffer body;
    struct headers trailers;
    struct budget_hold hold;
    bool is_whole;
    size_t size_at_last_check, refusals_at_last_check;
};

void upload_begin(struct exchange *exchange);
void upload_on_data(struct exchange *exchange, struct slice piece);
void upload_on_end(struct exchange *exchange, const struct headers *trailers);

/* Safe to repeat. */
void upload_free(struct upload *upload);
