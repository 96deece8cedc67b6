/* A connection that belongs to a pool, and its life between requests. */
#pragma once

#include "base/timer.h"
#include "net/conn.h"
#include "upstream/backend.h"

struct upstream_conn {
    struct conn *socket; /* whoever has the connection attaches to it */
    bool was_reused, holds_slot;
    int64_t paused_since_ms; /* when the reading of this response was first paused, or 0 */

    struct backend *backend;
    struct list idle;
    struct upstream_conn **reserved_at; /* while it is idle, but not the pool's to give out */
    struct timer timer;
    int64_t opened_ms, idle_since_ms, idle_until_ms;
};

/* Takes over the socket, and any slot that was taken for it. */
struct upstream_conn *upstream_conn_new(struct backend *backend, struct conn *socket,
                                        bool holds_slot);

void upstream_conn_close(struct upstream_conn *conn);

/* Frees all but the socket, which no longer counts as the pool's. */
struct conn *upstream_conn_detach(struct upstream_conn *conn);

/* Whether it should take no further request, since its backend's name may have moved. */
bool upstream_conn_is_old(const struct upstream_conn *conn);

/* Keeps its TLS session for the backend's next connection. Call it after the first input. */
void upstream_conn_keep_session(struct upstream_conn *conn);

/* The upstream closed a used connection instead of responding on it. */
void upstream_conn_note_closed(struct upstream_conn *conn);

/* After a whole response, puts it on its backend's idle list. False if it was closed instead. */
bool upstream_conn_set_idle(struct upstream_conn *conn);

/* Whether a queued request needs the slot of this idle connection. */
bool upstream_conn_must_yield_slot(const struct upstream_conn *conn);

/* After a whole response, lets it wait at `*place`, for as long as the upstream allows and its slot
 * is not needed. Then `*place` becomes null. */
void upstream_conn_reserve(struct upstream_conn *conn, struct upstream_conn **place);

/* Takes an idle or reserved connection back into use. With `verify` it asks the kernel about a
 * close that the loop has not seen yet, and then frees the connection and returns null. */
struct upstream_conn *upstream_conn_take(struct upstream_conn *conn, bool verify);

/* Gives a reserved connection to its pool's successor, or closes it if that would not have opened
 * it. */
void upstream_conn_move(struct upstream_conn *conn, struct pool *pool);
