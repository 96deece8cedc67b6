/* One worker's dealings with the store: claims, lease renewals, and the writes that are retried
 * after their request has gone. The rules are engine/claim_state.h's; this adds time and I/O. */
#pragma once

#include "claims/fetch.h"
#include "engine/claim_state.h"

struct claims;
struct claim;

struct claims *claims_new(struct loop *loop, struct store *store);

struct fetches *claims_fetches(struct claims *claims);
struct store_session *claims_session(struct claims *claims);

/* Defers `drained` once no claim is left. Call it when no more will start. */
void claims_drain(struct claims *claims, struct task *drained);

/* No request hears anything more. Logs each key that is left unsettled; returns their number. */
size_t claims_free(struct claims *claims);

/* Never comes inline. `step` is borrowed for the call. After any event but CLAIM_WON, the handle is
 * gone. */
typedef void claim_callback(void *owner, const struct claim_step *step);

struct claim *claim_start(struct claims *claims, const struct claim_request *request,
                          claim_callback *on_event, void *owner);

/* Before the first event. True if it was waiting for another attempt: then the handle is gone, and
 * no event follows. Otherwise it goes on, but will not wait. */
bool claim_stop_waiting(struct claim *claim);

/* After CLAIM_WON. If the response needs pieces, `body` has its body, and the claim retains it. */
void claim_settle(struct claim *claim, const struct attempt_result *result,
                  struct shared_body *body);
