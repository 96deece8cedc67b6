#include "front/h1/input.h"

#include "base/invariant.h"
#include "base/log.h"
#include "front/h1/request.h"

#include <openssl/x509.h>

enum {
    UNCOUNTED_HEAD = 64 * 1024
};

static void refuse(struct client_conn *client, struct refusal refusal)
{
    char detail[REFUSAL_DETAIL_SIZE];
    struct problem problem = refusal_problem(refusal, detail);
    client_refuse(client, STREAM_MALFORMED, &problem);
}

static void note_certificate(struct client_conn *client)
{
    SSL *ssl = client->conn->ssl;
    X509 *certificate = ssl ? SSL_get0_peer_certificate(ssl) : nullptr;
    if (!certificate || client->peer.has_certificate)
        return;
    bool digested =
        X509_digest(certificate, EVP_sha256(), client->peer.certificate_digest, nullptr);
    INVARIANT(digested, "a verified client certificate has no digest");
    client->peer.has_certificate = true;
}

static void dispatch(struct client_conn *client, const struct request *request)
{
    struct client_stream *stream = &client->stream;
    client_set_state(client, CLIENT_IN_REQUEST);
    stream->request.dispatching = true;
    client->front->events->on_request(client->front->owner, &stream->base, request);
    stream->request.dispatching = false;
    if (client->state == CLIENT_CLOSED)
        return;
    if (stream->response.state == RESPONSE_NONE) {
        codec_forget_lines(&client->codec);
        return;
    }
    codec_finish(&client->codec);
    client_advance(client);
}

static void begin_request(struct client_conn *client, struct slice head)
{
    uint64_t memory[384];
    struct arena arena;
    arena_init(&arena, memory, sizeof memory);
    note_certificate(client);

    struct request request = {.peer = client->peer};
    struct refusal refusal;
    if (request_parse_head(client, head, &request, &arena, &refusal))
        dispatch(client, &request);
    else
        refuse(client, refusal);
    arena_free(&arena);
}

static void await_rest_of_head(struct client_conn *client, size_t size)
{
    static const struct problem no_room = {
        503, "overloaded", "The proxy is overloaded",
        "There is no room within max_buffered for so long a head. Nothing ran; send it again.", 1};
    if (client->state == CLIENT_IDLE)
        client_set_state(client, CLIENT_IN_HEAD);
    if (size > UNCOUNTED_HEAD && !budget_request(&client->head_hold, size))
        client_refuse(client, STREAM_CLOSED, &no_room);
}

static size_t read_head(struct client_conn *client, struct slice input)
{
    size_t skipped = 0; /* some clients send a spare CRLF after a body */
    while (slice_starts_with(slice_after(input, skipped), SLICE("\r\n")))
        skipped += 2;
    input = slice_after(input, skipped);
    if (!input.size || slice_equal(input, SLICE("\r")))
        return skipped;

    size_t size;
    struct refusal refusal;
    if (!request_find_head(client, input, &size, &refusal))
        refuse(client, refusal);
    else if (size)
        begin_request(client, slice_first(input, size));
    else
        await_rest_of_head(client, input.size);
    return skipped + size;
}

static void on_body(struct framing *framing, struct slice piece)
{
    struct stream *stream = &CONTAINER_OF(framing, struct client_stream, framing)->base;
    if (stream->events)
        stream->events->on_data(stream->owner, piece);
}

static void end_body(struct client_conn *client)
{
    struct client_stream *stream = &client->stream;
    stream->request.body_ended = true;
    conn_pause(client->conn);
    if (stream->base.events)
        stream->base.events->on_end(stream->base.owner, framing_trailers(&stream->framing));
    framing_free(&stream->framing);
    client_advance(client);
}

static size_t read_body(struct client_conn *client, struct slice input)
{
    struct framing *framing = &client->stream.framing;
    size_t used = framing_feed(framing, input);
    if (client->state != CLIENT_IN_REQUEST)
        return used;
    if (framing->failure)
        refuse(client, request_framing_refusal(framing));
    else if (framing->complete && !client->stream.request.body_ended)
        end_body(client);
    return used;
}

static void attach(struct client_conn *client);

static void on_http2_ended(void *owner)
{
    struct client_conn *client = owner;
    client->http2 = nullptr;
    attach(client);
    client_begin_closing(client);
}

static void switch_to_http2(struct client_conn *client)
{
    note_certificate(client);
    client_set_state(client, CLIENT_HTTP2);
    client->http2 =
        h2_client_new(client->front, client->conn, &client->peer, on_http2_ended, client);
    conn_resume(client->conn); /* which offers it the same input */
    if (client->front->draining)
        client_drain(client);
}

static size_t on_data(void *owner, struct slice input)
{
    struct client_conn *client = owner;
    size_t used = 0;
    bool awaits_head = client->state == CLIENT_IDLE || client->state == CLIENT_IN_HEAD;
    if (awaits_head && !client->bytes_received &&
        h2_client_is_wanted(client->front, client->conn, input))
        switch_to_http2(client);
    else if (awaits_head)
        used = read_head(client, input);
    if (client->state == CLIENT_IN_REQUEST)
        used += read_body(client, slice_after(input, used));
    else if (client->state == CLIENT_CLOSING || client->state == CLIENT_LINGERING)
        used = input.size;
    client->bytes_received += used;
    return used;
}

/* A half-close after a whole request never comes here before the response has ended. */
static void on_end(void *owner)
{
    static const struct problem cut_short = {
        400, "bad_request", "The request is incomplete",
        "The connection was closed before the request's end. Send it again.", RETRY_SOON};
    struct client_conn *client = owner;
    if (client->state == CLIENT_IN_HEAD || client->state == CLIENT_IN_REQUEST)
        client_refuse(client, STREAM_CLOSED, &cut_short);
    else if (conn_backlog(client->conn))
        client_set_state(client, CLIENT_CLOSING);
    else
        client_close(client, STREAM_CLOSED, "the client closed the connection");
}

static void on_drained(void *owner)
{
    struct client_conn *client = owner;
    struct stream *stream = &client->stream.base;
    if (client->state == CLIENT_CLOSING)
        client_finish_closing(client);
    else if (client->state == CLIENT_FLUSHING)
        client_await_request(client);
    else if (stream->events && stream->events->on_drained)
        stream->events->on_drained(stream->owner);
}

static void on_broken(void *owner)
{
    struct client_conn *client = owner;
    log_debug("lost the connection from %s: %s", client->peer.address, client->conn->failure);
    client_close(client, STREAM_CLOSED, client->conn->failure);
}

static void attach(struct client_conn *client)
{
    static const struct conn_events events = {on_data, on_end, on_drained, on_broken};
    conn_attach(client->conn, &events, client);
}

void client_start_reading(struct client_conn *client)
{
    client->stream.framing.on_body = on_body;
    attach(client);
    client_set_state(client, CLIENT_IDLE);
    if (client->front->draining)
        client_drain(client);
}
