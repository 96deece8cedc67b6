/* Everything that goes to the client passes here, and gets the proxy's own header lines. Each of
 * these sends nothing once the client has left. */
#pragma once

#include "proxy/exchange.h"

/* An upstream's `on_interim`. */
void reply_interim(void *owner, struct response *response);

void reply_start(struct exchange *exchange, struct response *response);

/* Passes a piece of the body on, and holds the upstream back for a slow client. */
void reply_relay(struct exchange *exchange, struct slice piece);

/* The client has caught up: lets the upstream go on. */
void reply_on_drained(struct exchange *exchange);

/* The rest let go of the client. */
void reply_end(struct exchange *exchange, const struct headers *trailers);
void reply_whole(struct exchange *exchange, struct response *response, struct slice body);
void reply_problem(struct exchange *exchange, const struct problem *problem, bool has_record);
void reply_abort(struct exchange *exchange);
void reply_upgrade(struct exchange *exchange, const struct response *response, struct conn *peer);
