/* A whole body with several readers, on any threads. It counts against `max_buffered` once. */
#pragma once

#include "base/budget.h"

struct shared_body {
    struct buffer bytes; /* never changed */
    struct budget_hold hold;
    _Atomic size_t references;
};

/* Takes over the bytes and their room, and leaves both empty. The caller has one reference. */
struct shared_body *shared_body_new(struct buffer *bytes, struct budget_hold *hold);

struct shared_body *shared_body_retain(struct shared_body *body);

/* `body` may be null. */
void shared_body_release(struct shared_body *body);
