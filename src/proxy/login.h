/* NTLM and Negotiate log in a connection, not a request. So the upstream connection that carried
 * one is reserved for the client's connection, whose later requests count as that user's. */
#pragma once

#include "proxy/exchange.h"

/* Once the route is known: adds the Authorization that an earlier request logged in with. */
void login_imply(struct exchange *exchange);

/* Whether the request logs in, or follows one that did. */
bool login_applies(const struct request *request);

/* For such a request, just before upstream_open(). Null if the client has left. */
struct reservation *login_reserve(struct exchange *exchange);
