/* A client connection's one timer, and what it means in each state. */
#include "base/clock.h"
#include "front/internal.h"

enum {
    WATCH_MS = 250,
    TUNNEL_WATCH_MS = 2000,
    LINGER_SILENCE_MS = 2000,
    LINGER_LIMIT_MS = 30 * 1000
};

static const struct problem slow_head = {
    408, "request_timeout", "The request's head came too slowly",
    "The head was not complete within header_timeout. Nothing ran; send the request again.", 0};

static const struct problem slow_body = {
    408, "request_timeout", "The request's body stalled",
    "The body made no progress for idle_timeout. Send the request again, with the same key.", 0};

static bool is_awaiting_body(const struct client *client)
{
    return client->state == CLIENT_IN_REQUEST && !client->turn.body_ended && !client->conn->paused;
}

/* A quiet tunnel may stay; one that is stuck or half closed may not. */
static bool is_waiting_on_peer(const struct client *client)
{
    const struct conn *near = client->conn, *far = client->far_end;
    if (far && (conn_backlog(far) || far->peer_finished || near->peer_finished))
        return true;
    return conn_backlog(near) || is_awaiting_body(client);
}

static bool has_stalled(struct client *client)
{
    bool waiting = is_waiting_on_peer(client);
    uint64_t progress = client->bytes_received;
    if (waiting && (client->far_end || client->turn.reply != REPLY_NONE))
        progress += conn_progress(client->conn);
    if (waiting && client->far_end)
        progress += conn_progress(client->far_end);

    if (!waiting || progress != client->last_progress || !client->waiting_since_ms)
        client->waiting_since_ms = clock_ms();
    client->last_progress = progress;
    return clock_ms() - client->waiting_since_ms >= client->front->settings.idle_timeout_ms;
}

static int64_t watch_interval_ms(const struct client *client)
{
    int64_t usual = client->state == CLIENT_TUNNEL ? TUNNEL_WATCH_MS : WATCH_MS;
    int64_t fraction = client->front->settings.idle_timeout_ms / 4 + 1;
    return fraction < usual ? fraction : usual;
}

static void watch(struct client *client)
{
    timer_set(&client->timer, watch_interval_ms(client));
    if (has_stalled(client)) {
        if (is_awaiting_body(client) && client->turn.reply == REPLY_NONE) {
            connection_refuse(client, &slow_body);
            return;
        }
        conn_reset(client->conn);
        connection_close(client, "the client made no progress for idle_timeout");
    } else if (client->state == CLIENT_IN_REQUEST && client->conn->peer_finished) {
        if (conn_was_reset(client->conn))
            connection_close(client, "the client left");
        else
            reply_probe(client);
    }
}

static void linger(struct client *client)
{
    if (client->bytes_received == client->last_progress ||
        clock_ms() - client->waiting_since_ms >= LINGER_LIMIT_MS) {
        connection_close(client, "the client did not close");
        return;
    }
    client->last_progress = client->bytes_received;
    timer_set(&client->timer, LINGER_SILENCE_MS);
}

static void on_timer(struct timer *timer)
{
    struct client *client = CONTAINER_OF(timer, struct client, timer);
    if (client->state == CLIENT_IN_HEAD)
        connection_refuse(client, &slow_head);
    else if (client->state == CLIENT_LINGERING)
        linger(client);
    else if (client->state != CLIENT_IDLE)
        watch(client);
    else if (conn_backlog(client->conn))
        deadlines_enter(client, CLIENT_CLOSING);
    else
        connection_close(client, "the connection was idle");
}

void deadlines_init(struct client *client)
{
    timer_init(&client->timer, client->front->loop, on_timer);
}

void deadlines_enter(struct client *client, enum client_state state)
{
    const struct front_settings *settings = &client->front->settings;
    bool is_new = client->state == CLIENT_ACCEPTED;
    client->state = state;
    client->waiting_since_ms = 0;

    if (state == CLIENT_IN_HEAD || is_new) {
        timer_set(&client->timer, settings->header_timeout_ms);
    } else if (state == CLIENT_IDLE) {
        timer_set(&client->timer, settings->idle_timeout_ms);
    } else if (state == CLIENT_LINGERING) {
        client->waiting_since_ms = clock_ms();
        client->last_progress = client->bytes_received;
        timer_set(&client->timer, LINGER_SILENCE_MS);
    } else {
        timer_set(&client->timer, watch_interval_ms(client));
    }
}
