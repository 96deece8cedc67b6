/* The step that answers a retry from its record, decoded if it cannot take the stored coding. */
#pragma once

#include "claims/fetch.h"
#include "engine/decide.h"

struct exchange;

struct replay {
    int status;
    int64_t answered_ms;
    struct reader reader;     /* of a response in pieces */
    struct shared_body *body; /* if it is large */
    struct decoder *decoder;
    struct headers trailers; /* to follow what it decodes */
    struct budget_hold hold;
};

/* `finding` is borrowed for the call. */
void replay_begin(struct exchange *exchange, const struct finding *finding);
void replay_on_drained(struct exchange *exchange);
void replay_free(struct replay *replay);
