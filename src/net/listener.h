#pragma once

#include "net/address.h"

#include <sys/types.h>

/* Returns a non-blocking listening socket, or -1. It may block to look up a name. A unix socket
 * gets `mode`, and replaces a file that nobody listens on any more. */
int listener_open(const struct endpoint *endpoint, mode_t mode, struct error *error);
