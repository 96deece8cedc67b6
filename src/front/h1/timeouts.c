#include "front/h1/timeouts.h"

#include "base/clock.h"
#include "front/checks.h"
#include "front/h1/response.h"

enum {
    LINGER_LIMIT_MS = 30 * 1000
};

static bool is_awaiting_body(const struct client_conn *client)
{
    return client->state == CLIENT_IN_REQUEST && !client->stream.request.body_ended &&
           !client->conn->paused && !client->stream.base.may_idle;
}

static bool is_waiting_on_peer(const struct client_conn *client)
{
    if (client->state == CLIENT_TUNNEL)
        return tunnel_is_waiting(&client->tunnel);
    return conn_backlog(client->conn) || is_awaiting_body(client);
}

static uint64_t output_progress(const struct client_conn *client)
{
    if (client->state == CLIENT_TUNNEL)
        return tunnel_progress(&client->tunnel);
    return client->stream.response.state == RESPONSE_NONE ? 0 : conn_progress(client->conn);
}

static bool has_stalled(struct client_conn *client)
{
    bool waiting = is_waiting_on_peer(client);
    uint64_t progress = client->bytes_received + (waiting ? output_progress(client) : 0);
    if (!waiting || progress != client->last_progress || !client->waiting_since_ms)
        client->waiting_since_ms = clock_ms();
    client->last_progress = progress;
    return clock_ms() - client->waiting_since_ms >= client->front->settings.idle_timeout_ms;
}

static void end_stalled(struct client_conn *client)
{
    if (is_awaiting_body(client) && client->stream.response.state == RESPONSE_NONE) {
        client_refuse(client, STREAM_STALLED, &problem_slow_body);
        return;
    }
    conn_reset(client->conn);
    client_close(client, STREAM_STALLED, "the client made no progress for idle_timeout");
}

static void check_progress(struct client_conn *client)
{
    client_schedule_progress_check(client);
    if (client->stream.base.may_idle)
        conn_keep_alive(client->conn);
    if (has_stalled(client)) {
        end_stalled(client);
    } else if (client->state == CLIENT_IN_REQUEST && client->conn->peer_finished) {
        conn_keep_alive(client->conn); /* it may leave later, when there is nothing to send */
        if (conn_was_reset(client->conn))
            client_close(client, STREAM_CLOSED, "the client left");
        else
            response_probe(client);
    }
}

static void check_lingering(struct client_conn *client)
{
    if (client->bytes_received == client->last_progress ||
        clock_ms() - client->waiting_since_ms >= LINGER_LIMIT_MS)
        client_close(client, STREAM_STALLED, "the client did not close");
    else
        client_schedule_linger_check(client);
}

static void on_timer(struct timer *timer)
{
    struct client_conn *client = CONTAINER_OF(timer, struct client_conn, timer);
    if (client->state == CLIENT_IN_PROXY_HEADER)
        proxy_reader_time_out(client->proxy_reader);
    else if (client->state == CLIENT_IN_HEAD)
        client_refuse(client, STREAM_STALLED, &problem_slow_head);
    else if (client->state == CLIENT_LINGERING)
        check_lingering(client);
    else if (client->state != CLIENT_IDLE)
        check_progress(client);
    else if (conn_backlog(client->conn))
        client_set_state(client, CLIENT_CLOSING);
    else
        client_close(client, STREAM_STALLED, "the connection was idle");
}

void client_init_timer(struct client_conn *client)
{
    timer_init(&client->timer, client->front->loop, on_timer);
}
