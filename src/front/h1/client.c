#include "front/h1/client.h"

#include "base/clock.h"
#include "base/invariant.h"
#include "base/log.h"
#include "front/admission.h"
#include "front/h1/response.h"

#include <unistd.h>

enum {
    PROGRESS_CHECK_MS = 250,
    TUNNEL_CHECK_MS = 2000,
    LINGER_SILENCE_MS = 2000,
    DRAIN_GRACE_MS = 250 /* for a request that is already on its way */
};

#define TO(state) (1u << CLIENT_##state)

static const struct {
    const char *name;
    unsigned moves;
} states[CLIENT_STATE_COUNT] = {
    [CLIENT_ACCEPTED] = {"accepted", TO(IN_PROXY_HEADER) | TO(IDLE) | TO(CLOSED)},
    [CLIENT_IN_PROXY_HEADER] = {"in PROXY header", TO(IDLE) | TO(CLOSED)},
    [CLIENT_IDLE] = {"idle", TO(IN_HEAD) | TO(IN_REQUEST) | TO(HTTP2) | TO(CLOSING) | TO(CLOSED)},
    [CLIENT_IN_HEAD] = {"in head", TO(IN_REQUEST) | TO(HTTP2) | TO(CLOSED)},
    [CLIENT_IN_REQUEST] = {"in request",
                           TO(IDLE) | TO(FLUSHING) | TO(CLOSING) | TO(TUNNEL) | TO(CLOSED)},
    [CLIENT_FLUSHING] = {"flushing", TO(IDLE) | TO(CLOSING) | TO(CLOSED)},
    [CLIENT_CLOSING] = {"closing", TO(CLOSING) | TO(LINGERING) | TO(CLOSED)},
    [CLIENT_LINGERING] = {"lingering", TO(CLOSING) | TO(CLOSED)},
    [CLIENT_TUNNEL] = {"tunnel", TO(CLOSED)},
    [CLIENT_HTTP2] = {"HTTP/2", TO(CLOSING) | TO(CLOSED)},
    [CLIENT_CLOSED] = {"closed", 0},
};

void client_schedule_progress_check(struct client_conn *client)
{
    int64_t usual = client->state == CLIENT_TUNNEL ? TUNNEL_CHECK_MS : PROGRESS_CHECK_MS;
    int64_t fraction = client->front->settings.idle_timeout_ms / 4 + 1;
    timer_set(&client->timer, fraction < usual ? fraction : usual);
}

void client_schedule_linger_check(struct client_conn *client)
{
    client->last_progress = client->bytes_received;
    timer_set(&client->timer, LINGER_SILENCE_MS);
}

void client_set_state(struct client_conn *client, enum client_state state)
{
    INVARIANT(states[client->state].moves & (1u << state),
              "a client's connection cannot go from %s to %s", states[client->state].name,
              states[state].name);
    const struct front_settings *settings = &client->front->settings;
    bool is_new = client->state == CLIENT_ACCEPTED || client->state == CLIENT_IN_PROXY_HEADER;
    client->state = state;
    if (state != CLIENT_IN_HEAD)
        budget_set(&client->head_hold, 0);
    client->waiting_since_ms = state == CLIENT_LINGERING ? clock_ms() : 0;

    if (state == CLIENT_CLOSED || state == CLIENT_HTTP2)
        timer_stop(&client->timer);
    else if (state == CLIENT_IN_HEAD || is_new)
        timer_set(&client->timer, settings->header_timeout_ms);
    else if (state == CLIENT_IDLE)
        timer_set(&client->timer, settings->idle_timeout_ms);
    else if (state == CLIENT_LINGERING)
        client_schedule_linger_check(client);
    else
        client_schedule_progress_check(client);
}

static void fail_stream(struct client_conn *client, const struct stream_failure *failure)
{
    struct stream *stream = &client->stream.base;
    const struct stream_events *events = stream->events;
    stream->events = nullptr;
    if (events)
        events->on_failure(stream->owner, failure);
}

/* Where a close would look like the response's end, only a reset shows the difference. */
static bool is_cutting_off_unframed_response(const struct client_conn *client)
{
    const struct client_response *response = &client->stream.response;
    return response->ends_at_close &&
           (response->state != RESPONSE_ENDED || conn_backlog(client->conn));
}

static int take_socket(struct client_conn *client)
{
    if (client->state == CLIENT_ACCEPTED)
        return codec_take_socket(&client->codec, &client->peer);
    if (client->state == CLIENT_IN_PROXY_HEADER)
        return proxy_reader_free(client->proxy_reader);
    return conn_detach(client->conn);
}

static void close_sockets(struct client_conn *client)
{
    if (is_cutting_off_unframed_response(client))
        conn_reset(client->conn);
    int fd = take_socket(client);
    codec_free(&client->codec);
    if (fd >= 0)
        close(fd);
    if (client->state == CLIENT_TUNNEL)
        conn_close(client->tunnel.upstream);
}

void client_close(struct client_conn *client, enum stream_error error, const char *detail)
{
    if (client->http2)
        h2_client_close(client->http2, error, detail);
    close_sockets(client);
    client_set_state(client, CLIENT_CLOSED);
    loop_defer(client->front->loop, &client->task);

    fail_stream(client, &(struct stream_failure){.error = error, .detail = detail});
    if (client->context)
        client->context->on_close(client->context);
    admission_remove(client->front, &client->base);
}

void client_finish_closing(struct client_conn *client)
{
    /* A client that asked for the close itself sends nothing more. */
    const struct client_stream *stream = &client->stream;
    bool is_done =
        stream->request.body_ended && !stream->framing.keep_alive && !client->conn->input.size;
    if (is_done || client->conn->peer_finished) {
        client_close(client, STREAM_CLOSED, "the connection has ended");
        return;
    }
    client_set_state(client, CLIENT_LINGERING);
    conn_finish(client->conn);
    conn_resume(client->conn);
}

void client_begin_closing(struct client_conn *client)
{
    client_set_state(client, CLIENT_CLOSING);
    /* A client may finish its upload before it reads, so the upload must not stall. */
    if (!client->stream.request.body_ended)
        conn_resume(client->conn);
    if (!conn_backlog(client->conn))
        loop_defer(client->front->loop, &client->task);
}

void client_await_request(struct client_conn *client)
{
    client->stream.request = (struct client_request){};
    client->stream.response = (struct client_response){};
    client->stream.base.may_idle = false;
    client_set_state(client, CLIENT_IDLE);
    conn_resume(client->conn);
    if (client->front->draining)
        client_drain(client);
}

void client_advance(struct client_conn *client)
{
    const struct client_request *request = &client->stream.request;
    if (client->state != CLIENT_IN_REQUEST || client->stream.response.state != RESPONSE_ENDED ||
        request->dispatching)
        return;
    if (!request->keep_alive)
        client_begin_closing(client);
    else if (!request->body_ended)
        conn_resume(client->conn); /* the rest is short; it is read and dropped */
    else if (client->conn->blocked && conn_backlog(client->conn))
        client_set_state(client, CLIENT_FLUSHING);
    else
        client_await_request(client);
}

void client_abort_response(struct client_conn *client)
{
    struct client_response *response = &client->stream.response;
    if (response->state == RESPONSE_NONE ||
        (response->state == RESPONSE_STARTED && response->ends_at_close)) {
        client_close(client, STREAM_CLOSED, "the response was cut off");
        return;
    }
    client->stream.request.keep_alive = false;
    response->state = RESPONSE_ENDED;
    client_advance(client);
}

void client_refuse(struct client_conn *client, enum stream_error error,
                   const struct problem *problem)
{
    struct front *front = client->front;
    bool can_respond = client->stream.response.state == RESPONSE_NONE;
    log_debug("refused a request from %s: %s", client->peer.address, problem->detail);
    fail_stream(client,
                &(struct stream_failure){error, problem->detail, can_respond ? problem : nullptr});
    if (client->state != CLIENT_IN_REQUEST) {
        if (front->events->on_refused)
            front->events->on_refused(front->owner, problem->status, problem->code);
        client_set_state(client, CLIENT_IN_REQUEST);
    }
    if (!can_respond) {
        client_abort_response(client);
        return;
    }
    client->stream.request.keep_alive = false;
    response_write_problem(client, problem);
    client_advance(client);
}

void client_drain(struct client_conn *client)
{
    if (client->state == CLIENT_TUNNEL)
        client_shut_down(client);
    else if (client->state == CLIENT_HTTP2)
        h2_client_drain(client->http2);
    else if (client->state == CLIENT_IDLE || client->state == CLIENT_IN_PROXY_HEADER)
        timer_set(&client->timer, DRAIN_GRACE_MS);
}

void client_shut_down(struct client_conn *client)
{
    client_close(client, STREAM_SHUTDOWN, "the daemon is stopping");
}
