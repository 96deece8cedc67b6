/* One pipelined connection: commands go out in order, and each reply goes to its sender. */
#pragma once

#include "base/timer.h"
#include "net/dial.h"
#include "store/redis/reply.h"

struct redis_connection;

typedef void redis_reply_handler(struct redis_connection *connection, const redisReply *reply);

/* A command whose reply is due. */
struct redis_pending {
    struct list link;
    int64_t sent_ms;
    /* Comes once. `reply` is borrowed, and null if the connection ended first. */
    void (*on_reply)(struct redis_pending *pending, struct redis_connection *connection,
                     const redisReply *reply);
};

struct redis_connection_events {
    void (*on_up)(struct redis_connection *connection);
    /* The connection ended, or could not be made. Comes before the null replies. */
    void (*on_down)(struct redis_connection *connection, const char *failure);
};

struct redis_connection {
    const struct redis_connection_events *events;
    int64_t timeout_ms; /* to connect, and without input while a reply is due */
    struct dial *dial;
    struct conn *conn; /* null unless up */
    redisReader *reader;
    struct list pending;
    bool is_rest_unread;          /* the server has said that it ran none of the pending commands */
    redis_reply_handler *on_push; /* set by a subscriber; otherwise such a reply is a fault */
    struct timer reply_timer;
};

void redis_connection_init(struct redis_connection *connection, struct loop *loop,
                           int64_t timeout_ms, const struct redis_connection_events *events);
void redis_connection_dial(struct redis_connection *connection, const struct endpoint *endpoint,
                           SSL_CTX *tls);

/* Ends the connection or the attempt, and reports that from inside this call. Afterwards the
 * connection may be dialled again, or its memory freed. */
void redis_connection_close(struct redis_connection *connection, const char *failure);

/* The rest needs a connection that is up. */

/* Sends a command in hiredis's format. `on_reply` may be null, and comes only with a reply. */
void redis_connection_send(struct redis_connection *connection, redis_reply_handler *on_reply,
                           const char *format, ...);

/* For the request path, which cannot afford that formatter's allocations and copies: begins a
 * command in the output itself. Exactly `words` calls of redis_connection_add*() follow. Without
 * `pending`, the reply is ignored. */
void redis_connection_begin(struct redis_connection *connection, struct redis_pending *pending,
                            size_t words);
void redis_connection_add(struct redis_connection *connection, struct slice word);
void redis_connection_add_number(struct redis_connection *connection, int64_t number);
