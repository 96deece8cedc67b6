/* evhttp, kept to memory: it parses one checked head at a time and begins the response's head. It
 * never sees a body or touches the socket, so it cannot disagree with llhttp about framing. */
#pragma once

#include "http/message.h"

#include <event2/event.h>
#include <event2/http.h>

struct codec {
    struct bufferevent *bufferevent;
    struct evhttp_connection *connection;
    struct evhttp_request *request; /* from codec_parse() to codec_finish() */
};

/* A server that calls `on_accept` for each connection, which returns codec_init()'s result. */
struct evhttp *codec_server_new(struct event_base *base,
                                struct bufferevent *(*on_accept)(struct event_base *, void *),
                                void *argument);

struct bufferevent *codec_init(struct codec *codec, struct event_base *base);

/* Once the accepting event has returned: takes the socket away from evhttp. Returns it, or -1 if
 * evhttp gave the connection up. */
int codec_take_socket(struct codec *codec, struct peer *peer);

/* Parses `head` and adds its lines to `headers`. They are valid until codec_forget_lines() or
 * codec_finish(). */
void codec_parse(struct codec *codec, struct slice head, struct headers *headers,
                 struct arena *arena);

/* Saves their memory, and evhttp its searches through them. */
void codec_forget_lines(struct codec *codec);

struct response_framing {
    int64_t length;         /* LENGTH_UNKNOWN to leave Content-Length out */
    bool ends_at_close;     /* otherwise a body of unknown length is announced as chunked */
    const char *connection; /* the value of Connection, or null */
};

/* Appends the response's head, without hop-by-hop lines and with a Date. */
void codec_format(struct codec *codec, const struct response *response,
                  const struct response_framing *framing, struct buffer *out);

/* After codec_format(): makes ready for the next head. */
void codec_finish(struct codec *codec);

/* evhttp shuts the socket's write side as it goes, so close the descriptor only afterwards. */
void codec_free(struct codec *codec);
