/* The step that finds a request's key, and hashes it with the caller and the request. */
#pragma once

#include "base/thread_pool.h"
#include "engine/claim_state.h"

struct exchange;

struct identify {
    enum key_status status;
    struct error *key_error; /* for KEY_INVALID */
    struct identity identity;
    struct identity *previous; /* under `previous_scope`, or null */
    bool may_stay_partial;
    struct job job;
    bool is_on_helper; /* a helper thread reads the exchange, which must outlast that */
};

/* Judges by the head alone. False if there is no valid key: the exchange has then been refused, or
 * is passed on, so that its body can stream. */
bool identify_head(struct exchange *exchange);

/* Also after a claim, to read a large body by value. */
void identify_begin(struct exchange *exchange);

/* Learns from a claim's event what that reading is to be, and whether to put it off next time. */
void identify_note_result(struct exchange *exchange, const struct claim_step *step);

void identify_free(struct identify *identify);
