/* Writing a chunked body. */
#pragma once

#include "http/headers.h"
#include "net/conn.h"

/* Writes nothing for an empty piece, which would end the body. */
void chunk_write(struct conn *conn, struct slice piece);

/* Ends the body. `trailers` may be null; hop-by-hop lines are left out. */
void chunk_write_last(struct conn *conn, const struct headers *trailers);
