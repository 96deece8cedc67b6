/* Opens an outgoing connection: looks up the name, tries each address, shakes hands. */
#pragma once

#include "net/address.h"
#include "net/conn.h"

struct dial;

struct dial_request {
    const struct endpoint *endpoint; /* copied */
    SSL_CTX *tls;                    /* needed if endpoint->tls */
    SSL_SESSION *session;            /* to resume; may be null */
    bool offers_h2;                  /* by ALPN, and nothing else */
    int64_t timeout_ms;              /* for all of it */
    /* Comes once, never inline. The callee owns `conn` and attaches to it; if that is null,
     * `failure` says why, for the length of the call. */
    void (*on_done)(void *owner, struct conn *conn, const char *failure);
    void *owner;
};

/* The handle is valid until `on_done` begins. */
struct dial *dial_start(struct loop *loop, const struct dial_request *request);

/* No callback follows. */
void dial_cancel(struct dial *dial);
