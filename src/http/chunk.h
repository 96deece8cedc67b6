/* Writing a chunked body. */
#pragma once

#include "net/conn.h"

#define LAST_CHUNK SLICE("0\r\n\r\n")

/* Writes nothing for an empty piece, which would end the body. */
void chunk_write(struct conn *conn, struct slice piece);
