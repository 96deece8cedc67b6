#pragma once

#include "admin/call.h"

/* Appends every metric, in Prometheus's text format. The admin server's `own_connections` do not
 * count as clients'. */
void exposition_write(struct buffer *out, const struct daemon_state *daemon,
                      int64_t own_connections);
