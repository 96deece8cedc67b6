/* One pipelined connection: commands go out in order, and each reply finds who awaits it. */
#pragma once

#include "base/timer.h"
#include "net/dial.h"
#include "store/redis/reply.h"

struct redis_link;

typedef void redis_answer(struct redis_link *link, const redisReply *reply);

/* A command's place in the line. */
struct redis_awaited {
    struct list link;
    /* Comes once. `reply` is borrowed, and NULL if the connection ended first. */
    void (*on_reply)(struct redis_awaited *awaited, struct redis_link *link,
                     const redisReply *reply);
};

struct redis_link_events {
    void (*on_up)(struct redis_link *link);
    /* The connection ended, or could not be made. Comes before the NULL replies. */
    void (*on_down)(struct redis_link *link, const char *failure);
};

struct redis_link {
    const struct redis_link_events *events;
    int64_t timeout_ms; /* to connect, and for silence while a reply is due */
    struct dial *dial;
    struct conn *conn; /* NULL unless up */
    redisReader *reader;
    struct list awaited;
    redis_answer *on_unasked; /* set by a subscriber; otherwise such a reply is a fault */
    struct timer silence;
};

void redis_link_init(struct redis_link *link, struct loop *loop, int64_t timeout_ms,
                     const struct redis_link_events *events);
void redis_link_dial(struct redis_link *link, const struct endpoint *endpoint, SSL_CTX *tls);

/* Ends the connection or the attempt, and reports that from inside this call. Afterwards the link
 * may be dialled again, or its memory freed. */
void redis_link_drop(struct redis_link *link, const char *failure);

/* The rest needs a link that is up. */

/* Sends a command in hiredis's format. `on_answer` may be NULL, and comes only with a reply. */
void redis_link_ask(struct redis_link *link, redis_answer *on_answer, const char *format, ...);

/* For the request path, which cannot afford that formatter's allocations and copies: begins a
 * command in the output itself. Exactly `words` calls of redis_link_add*() follow. Without
 * `awaited`, the reply is ignored. */
void redis_link_begin(struct redis_link *link, struct redis_awaited *awaited, size_t words);
void redis_link_add(struct redis_link *link, struct slice word);
void redis_link_add_number(struct redis_link *link, int64_t number);
