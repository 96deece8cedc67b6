/* A client's HTTP/2 connection. Every connection begins and ends in front/h1, which accepts it,
 * lends it to this folder once it turns out to speak HTTP/2, and closes it afterwards. */
#pragma once

#include "front/internal.h"
#include "net/conn.h"

struct h2_client;

/* Whether a connection whose first bytes are `input` speaks HTTP/2. Too few bytes do not. */
bool h2_client_is_wanted(const struct front *front, const struct conn *conn, struct slice input);

/* Takes over the events of `conn`, whose input must be unread. At `on_given_back` it may have
 * failed or have a backlog, and the client is gone. `peer` is borrowed until then. */
struct h2_client *h2_client_new(struct front *front, struct conn *conn, const struct peer *peer,
                                void (*on_given_back)(void *owner), void *owner);

/* Asks for no more requests, and finishes after those that were already on their way. */
void h2_client_drain(struct h2_client *client);

/* Fails its streams and frees it, without `on_given_back`. */
void h2_client_close(struct h2_client *client, enum stream_error error, const char *detail);
