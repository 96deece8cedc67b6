/* Takes a PROXY header off a new socket, and leaves every byte behind it for TLS or HTTP. */
#pragma once

#include "front/internal.h"

struct proxy_reader;

/* Takes over `fd`. `on_done` comes once: with true when `peer` has become the client that the
 * header names, and with false, after any log line, if the connection must close. */
struct proxy_reader *proxy_reader_new(struct front *front, int fd, struct peer *peer,
                                      void (*on_done)(void *owner, bool has_header), void *owner);

/* Refuses a peer that is not a balancer, in which case `on_done` comes before this returns. */
void proxy_reader_start(struct proxy_reader *reader);

/* The owner's time for the header is up. `on_done` comes before this returns. */
void proxy_reader_time_out(struct proxy_reader *reader);

/* No callback follows. Returns the socket. */
int proxy_reader_free(struct proxy_reader *reader);
