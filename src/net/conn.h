/* A non-blocking connection, plain or TLS. Callbacks come from the loop, never from inside a
 * conn_*() call, and any of them may close the connection. */
#pragma once

#include "base/budget.h"
#include "base/buffer.h"
#include "base/loop.h"

#include <event2/event_struct.h>
#include <openssl/ssl.h>

/* The backlog at which a producer stops: while the socket takes output, and once it is full. */
enum {
    CONN_HIGH_WATER = 128 * 1024,
    CONN_BLOCKED_HIGH_WATER = 16 * 1024
};

struct conn_events {
    /* Returns how much of `input` it used. The rest is offered again when more arrives, or after
     * conn_resume(). The bytes are borrowed for the call. */
    size_t (*on_data)(void *owner, struct slice input);
    /* No more input will come; conn->failure is null after a clean close. Comes once, after
     * everything received was offered, and not while paused. */
    void (*on_end)(void *owner);
    /* Optional. The backlog is empty again, or the TLS handshake has finished. */
    void (*on_drained)(void *owner);
    /* Optional. The connection failed. Unlike `on_end`, this does not wait for a paused reader. */
    void (*on_broken)(void *owner);
};

struct conn {
    /* Owners may read these. */
    struct loop *loop;
    int fd;
    SSL *ssl;
    const char *failure; /* static text; once it is set, output is discarded */
    uint64_t bytes_sent; /* handed to the kernel or to TLS */
    uint64_t sends;      /* unchanged means that not one byte can have left */
    bool handshaking;
    bool peer_finished; /* the last input has been read, though perhaps not yet offered */

    void (*on_detach)(void); /* optional, for whoever counts its descriptor */

    const struct conn_events *events;
    void *owner;
    struct event readable, writable;
    struct task task;
    struct buffer input, output;
    size_t output_offset;
    struct budget_hold hold;
    bool paused, reading, blocked, closed, keeps_alive;
    bool input_unoffered, drain_unreported, finish_wanted, end_reported, failure_reported;
};

/* Takes over `fd`, and `ssl` unless that is null. */
struct conn *conn_new(struct loop *loop, int fd, SSL *ssl);

/* Says who gets the callbacks. Call it before returning to the loop, and again to hand over. */
void conn_attach(struct conn *conn, const struct conn_events *events, void *owner);

/* Output leaves when the loop has handled the events that are ready, so many writes cost one
 * system call. Large writes skip the copy as far as the socket takes them. */
void conn_write(struct conn *conn, struct slice bytes);

/* For composing output in place. Only append, and only until the next conn_*() call. */
struct buffer *conn_output(struct conn *conn);

static inline size_t conn_backlog(const struct conn *conn)
{
    return conn->output.size - conn->output_offset;
}

/* Whether to stop writing until `on_drained`. */
static inline bool conn_is_congested(const struct conn *conn)
{
    return conn_backlog(conn) > (conn->blocked ? CONN_BLOCKED_HIGH_WATER : CONN_HIGH_WATER);
}

void conn_pause(struct conn *conn);
void conn_resume(struct conn *conn);

/* Half-closes once the backlog is written. Input goes on. */
void conn_finish(struct conn *conn);

/* Asks the kernel whether the peer has sent nothing, not even a close, that we have yet to see. */
bool conn_is_quiet(struct conn *conn);

/* Asks the kernel whether the peer has closed, even behind input that we have yet to see. */
bool conn_was_closed(struct conn *conn);

/* Asks the kernel whether the peer has reset the connection, which a finished input cannot show. */
bool conn_was_reset(struct conn *conn);

/* Has the kernel probe a quiet peer, so that one that has gone shows as a reset. */
void conn_keep_alive(struct conn *conn);

/* Whether output is still waiting to leave, in the backlog or in the kernel's TCP queue. */
bool conn_has_unsent(const struct conn *conn);

/* A number that changes as long as the peer takes output, however slowly. */
uint64_t conn_progress(const struct conn *conn);

/* Drops the backlog and frees the connection. No callback follows. */
void conn_close(struct conn *conn);

/* The same, but returns the descriptor for the caller to close. */
int conn_detach(struct conn *conn);

/* Sends a TCP reset, so that the peer cannot take a fragment for the whole. Close next. */
void conn_reset(struct conn *conn);

/* Resets and closes. */
void conn_abort(struct conn *conn);
