/* A client's HTTP/1 connection: its states, from request to request and to its close.
 *
 * Calls in this folder go one way. accept.c makes a connection, and three files drive it: input.c
 * for the socket, stream.c for the request's owner, and timeouts.c for the clock. They call this
 * one, and under it are request.c, response.c and codec.c. */
#pragma once

#include "front/h1/codec.h"
#include "front/h2/client.h"
#include "front/internal.h"
#include "front/proxy_reader.h"
#include "front/tunnel.h"
#include "http/framing.h"

enum client_state {
    CLIENT_ACCEPTED,        /* evhttp still has the socket */
    CLIENT_IN_PROXY_HEADER, /* `proxy_reader` has it */
    CLIENT_IDLE,
    CLIENT_IN_HEAD,
    CLIENT_IN_REQUEST, /* until both its body and its response have ended */
    CLIENT_FLUSHING,   /* the next request waits for this response to leave */
    CLIENT_CLOSING,    /* the last response is leaving */
    CLIENT_LINGERING,  /* input is discarded, because closing on it would destroy the response */
    CLIENT_TUNNEL,
    CLIENT_HTTP2, /* front/h2 has the connection until it is time to close */
    CLIENT_CLOSED,
    CLIENT_STATE_COUNT
};

struct client_request {
    bool is_head, is_http_1_0;
    bool keep_alive;
    bool awaits_continue;
    bool body_ended;
    bool dispatching; /* `on_request` is looking at it */
};

enum response_state {
    RESPONSE_NONE,
    RESPONSE_STARTED,
    RESPONSE_ENDED
};

struct client_response {
    enum response_state state;
    bool has_body, chunked, ends_at_close;
    bool probed; /* the start of the status line has been sent ahead */
};

/* One request and its response. HTTP/1 has one at a time, so each request reuses it. */
struct client_stream {
    struct stream base;
    struct client_request request;
    struct client_response response;
    struct framing framing; /* of the request's body */
};

struct client_conn {
    struct front_connection base;
    struct front *front;
    enum client_state state;
    struct proxy_reader *proxy_reader;
    struct conn *conn;
    struct peer peer;
    struct codec codec;
    struct task task;
    struct connection_context *context;

    struct timer timer;
    uint64_t bytes_received, last_progress;
    int64_t waiting_since_ms;

    size_t head_checked;
    struct budget_hold head_hold; /* for a long head, until it is whole */
    struct client_stream stream;
    struct tunnel tunnel;
    struct h2_client *http2;
};

/* The only way to change the state. It checks the move, and starts the new state's timer. */
void client_set_state(struct client_conn *client, enum client_state state);

/* Sets the timer, for the states that have no deadline but must make progress. */
void client_schedule_progress_check(struct client_conn *client);

/* The same for CLIENT_LINGERING. */
void client_schedule_linger_check(struct client_conn *client);

void client_await_request(struct client_conn *client);

/* Moves on if the request's body and its response have both ended, or the rest is of no use. */
void client_advance(struct client_conn *client);

/* Tells the stream's owner, responds with `problem` if no response has begun, and closes. */
void client_refuse(struct client_conn *client, enum stream_error error,
                   const struct problem *problem);

/* Closes in a way that shows the response to be incomplete. */
void client_abort_response(struct client_conn *client);

/* Closes once the backlog has left. */
void client_begin_closing(struct client_conn *client);

/* For CLIENT_CLOSING, once the backlog has left. */
void client_finish_closing(struct client_conn *client);

/* Closes at once, and tells the stream's owner why. The memory lasts until `task` runs. */
void client_close(struct client_conn *client, enum stream_error error, const char *detail);

void client_drain(struct client_conn *client);
void client_shut_down(struct client_conn *client);
