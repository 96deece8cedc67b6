/* The step that finds a request's key, and hashes it with the caller and the request. */
#pragma once

#include "base/thread_pool.h"
#include "identity/identity.h"

struct exchange;

struct identify {
    enum key_status status;
    struct error *key_error; /* for KEY_INVALID */
    struct identity identity;
    struct identity *previous; /* under `previous_scope`, or NULL */
    struct job job;
    bool is_on_helper; /* a helper thread reads the exchange, which must outlast that */
};

/* Judges by the head alone. False if there is no valid key: the exchange has then been refused, or
 * is passed on, so that its body can stream. */
bool identify_head(struct exchange *exchange);

void identify_begin(struct exchange *exchange);
void identify_free(struct identify *identify);
