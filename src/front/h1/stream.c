#include "front/h1/stream.h"

#include "front/h1/response.h"

static struct client_conn *client_of(const struct stream *stream)
{
    return CONTAINER_OF(stream, struct client_conn, stream.base);
}

static bool is_congested(const struct stream *stream)
{
    return conn_is_congested(client_of(stream)->conn);
}

static void send_head(struct stream *stream, const struct response *response)
{
    struct client_conn *client = client_of(stream);
    if (response->status >= 200)
        response_write_head(client, response);
    else if (!client->stream.request.is_http_1_0 && !is_congested(stream))
        response_write_interim(client, response);
}

static void accept_request(struct stream *stream)
{
    struct client_request *request = &client_of(stream)->stream.request;
    if (request->awaits_continue)
        send_head(stream, &(struct response){.status = 100, .reason = SLICE("Continue")});
    request->awaits_continue = false;
}

static void write_body(struct stream *stream, struct slice piece)
{
    response_write_body(client_of(stream), piece);
}

static void end_response(struct stream *stream, const struct headers *trailers)
{
    stream->events = nullptr;
    response_write_end(client_of(stream), trailers);
    client_advance(client_of(stream));
}

static void abort_response(struct stream *stream)
{
    stream->events = nullptr;
    client_abort_response(client_of(stream));
}

static void pause_body(struct stream *stream)
{
    conn_pause(client_of(stream)->conn);
}

static void resume_body(struct stream *stream)
{
    struct client_conn *client = client_of(stream);
    if (!client->stream.request.body_ended && client->conn->paused)
        conn_resume(client->conn);
}

static void on_tunnel_finished(struct tunnel *tunnel)
{
    client_close(CONTAINER_OF(tunnel, struct client_conn, tunnel), STREAM_CLOSED,
                 "the tunnel has ended");
}

static void upgrade(struct stream *stream, const struct response *response, struct conn *peer)
{
    struct client_conn *client = client_of(stream);
    stream->events = nullptr;
    response_write_interim(client, response);
    client_set_state(client, CLIENT_TUNNEL);
    client->tunnel = (struct tunnel){client->conn, peer, on_tunnel_finished};
    tunnel_start(&client->tunnel);
    if (client->front->draining)
        client_drain(client);
}

void client_init_stream(struct client_conn *client)
{
    static const struct stream_ops ops = {.write = write_body,
                                          .end = end_response,
                                          .abort = abort_response,
                                          .pause = pause_body,
                                          .resume = resume_body,
                                          .is_congested = is_congested,
                                          .accept = accept_request,
                                          .send_head = send_head,
                                          .upgrade = upgrade};
    client->stream.base = (struct stream){.ops = &ops, .context = &client->context};
}
