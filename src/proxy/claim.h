/* The step that claims the key, or answers a retry from the record that has it. */
#pragma once

#include "claims/claims.h"

struct exchange;

struct claiming {
    bool has_met_record; /* in any of the exchange's claims */
};

void claim_begin(struct exchange *exchange);
void claim_on_client_gone(struct exchange *exchange);
