/* evhttp, kept to memory: it has one request at a time, and starts the response's head. It never
 * sees a body or touches the socket, so it cannot disagree about framing. Nor does it get the lines
 * that it has no use for, since it spends three allocations and a printf() on each. */
#pragma once

#include "http/message.h"

#include <event2/event.h>
#include <event2/http.h>

struct codec {
    struct bufferevent *bufferevent;
    struct evhttp_connection *connection;
    struct evhttp_request *request; /* from codec_begin() to codec_format() */
};

/* A server that calls `on_accept` for each connection, which returns codec_init()'s result. */
struct evhttp *codec_server_new(struct event_base *base,
                                struct bufferevent *(*on_accept)(struct event_base *, void *),
                                void *argument);

struct bufferevent *codec_init(struct codec *codec, struct event_base *base);

/* Once the accepting event has returned: takes the socket away from evhttp. Returns it, or -1 if
 * evhttp gave the connection up. */
int codec_take_socket(struct codec *codec, struct peer *peer);

/* Gives evhttp a request to respond to. Of the method, only HEAD matters to it. */
void codec_begin(struct codec *codec, bool is_head);

struct response_framing {
    int64_t length;         /* LENGTH_UNKNOWN to leave Content-Length out */
    bool ends_at_close;     /* otherwise a body of unknown length is announced as chunked */
    const char *connection; /* the value of Connection, or NULL */
};

/* Appends the response's head, without hop-by-hop lines and with a Date. That ends the request. */
void codec_format(struct codec *codec, const struct response *response,
                  const struct response_framing *framing, struct buffer *out);

/* evhttp shuts the socket's write side as it goes, so close the descriptor only afterwards. */
void codec_free(struct codec *codec);
