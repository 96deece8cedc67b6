/* After a 101: bytes pass both ways, with back-pressure and half-closes, until both ends finish. */
#include "front/internal.h"

#include <sys/socket.h>

static size_t relay(struct conn *from, struct conn *to, struct slice bytes)
{
    conn_write(to, bytes);
    if (conn_backlog(to) > CONN_HIGH_WATER)
        conn_pause(from);
    return bytes.size;
}

static bool is_spent(const struct conn *from, const struct conn *to)
{
    return to->failure || (from->end_reported && !conn_backlog(to));
}

static void close_if_spent(struct client *client)
{
    struct conn *near = client->conn, *far = client->far_end;
    if (is_spent(near, far) && is_spent(far, near))
        connection_close(client, "the tunnel has ended");
}

static void pass_on_end(struct client *client, struct conn *to)
{
    conn_finish(to);
    close_if_spent(client);
}

static void make_room(struct client *client, struct conn *from)
{
    if (from->paused)
        conn_resume(from);
    close_if_spent(client);
}

static size_t on_near_data(void *owner, struct slice input)
{
    struct client *client = owner;
    return relay(client->conn, client->far_end, input);
}

static size_t on_far_data(void *owner, struct slice input)
{
    struct client *client = owner;
    return relay(client->far_end, client->conn, input);
}

static void on_near_end(void *client)
{
    pass_on_end(client, ((struct client *)client)->far_end);
}

static void on_far_end(void *client)
{
    pass_on_end(client, ((struct client *)client)->conn);
}

/* A broken end has no backlog either. */
static void on_near_drained(void *client)
{
    make_room(client, ((struct client *)client)->far_end);
}

static void on_far_drained(void *client)
{
    make_room(client, ((struct client *)client)->conn);
}

static void join(struct conn *conn, const struct conn_events *events, struct client *client)
{
    /* A quiet tunnel has no timeout, so the kernel must notice a peer that vanished. */
    setsockopt(conn->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
    conn_attach(conn, events, client);
    conn_resume(conn);
}

void client_tunnel(struct client *client, const struct response *response, struct conn *peer)
{
    static const struct conn_events near_events = {on_near_data, on_near_end, on_near_drained,
                                                   on_near_drained};
    static const struct conn_events far_events = {on_far_data, on_far_end, on_far_drained,
                                                  on_far_drained};
    reply_write_informational(client, response);
    client->events = NULL;
    client->far_end = peer;
    deadlines_enter(client, CLIENT_TUNNEL);
    join(client->conn, &near_events, client);
    join(peer, &far_events, client);
    if (client->front->draining)
        connection_drain(client);
}
