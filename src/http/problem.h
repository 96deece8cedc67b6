/* The proxy's own errors, as RFC 9457 problem details. */
#pragma once

#include "http/message.h"

enum retry_advice {
    RETRY_NEVER,
    RETRY_SAFE, /* with the same key */
    RETRY_SOON  /* the same, and Retry-After says so */
};

struct problem {
    int status;
    const char *code, *title, *detail;
    enum retry_advice retry;
};

/* What is known of the one request. Members that are zero are left out. */
struct problem_facts {
    int original_status;
    struct slice request_id, record_id;
};

/* Fills `response`, with its lines in `arena`, and appends the JSON to `body`. `facts` may be
 * null. */
void problem_render(const struct problem *problem, const struct problem_facts *facts,
                    struct response *response, struct buffer *body, struct arena *arena);
