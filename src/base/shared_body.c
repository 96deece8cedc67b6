#include "base/shared_body.h"

#include "base/memory.h"

struct shared_body *shared_body_new(struct buffer *bytes, struct budget_hold *hold)
{
    struct shared_body *body = memory_alloc(sizeof *body);
    *body = (struct shared_body){.bytes = *bytes, .hold = *hold, .references = 1};
    *bytes = (struct buffer){};
    *hold = (struct budget_hold){};
    budget_set(&body->hold, body->bytes.size);
    return body;
}

struct shared_body *shared_body_retain(struct shared_body *body)
{
    body->references++;
    return body;
}

void shared_body_release(struct shared_body *body)
{
    if (!body || --body->references)
        return;
    buffer_free(&body->bytes);
    budget_set(&body->hold, 0);
    free(body);
}
