#include "http/chunk.h"

#include <stdio.h>

void chunk_write(struct conn *conn, struct slice piece)
{
    if (!piece.size)
        return;
    char line[sizeof "ffffffffffffffff\r\n"];
    conn_write(conn,
               (struct slice){line, (size_t)snprintf(line, sizeof line, "%zx\r\n", piece.size)});
    conn_write(conn, piece);
    conn_write(conn, SLICE("\r\n"));
}
