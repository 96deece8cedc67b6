/* The step that stores a run's result or frees its key, and then answers the client. */
#pragma once

#include "claims/claims.h"

struct exchange;

struct recording {
    struct shared_body *body; /* the run's, if it is large: the claim and the client both read it */
};

void record_begin(struct exchange *exchange);
void record_on_settled(struct exchange *exchange, enum claim_event event);

/* Ends an exchange whose run brought no whole response. */
void record_refuse(struct exchange *exchange);

void recording_free(struct recording *recording);
