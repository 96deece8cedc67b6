/* The proxy's own errors, as RFC 9457 problem details. */
#pragma once

#include "http/message.h"

struct problem {
    int status;
    const char *code, *title, *detail;
    int original_status; /* left out when 0 */
};

/* Fills `response`, with its lines in `arena`, and appends the JSON to `body`. */
void problem_render(const struct problem *problem, struct response *response, struct buffer *body,
                    struct arena *arena);
