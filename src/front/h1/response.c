#include "front/h1/response.h"

#include "base/invariant.h"
#include "http/chunk.h"

enum {
    DISCARD_LIMIT = 64 * 1024 /* a longer unread body costs more than a new connection */
};

static const struct slice status_line_start = SLICE_INIT("HTTP/1.");

void response_probe(struct client_conn *client)
{
    if (client->stream.response.state != RESPONSE_NONE || client->stream.response.probed)
        return;
    client->stream.response.probed = true;
    conn_write(client->conn, status_line_start);
}

/* Takes what a probe has already sent out of the head that begins at `start`. */
static void account_for_probe(struct client_conn *client, struct buffer *out, size_t start)
{
    if (!client->stream.response.probed)
        return;
    client->stream.response.probed = false;
    out->size -= status_line_start.size;
    memmove(out->data + start, out->data + start + status_line_start.size, out->size - start);
}

/* evhttp formats only final responses. */
void response_write_interim(struct client_conn *client, const struct response *response)
{
    struct buffer *out = conn_output(client->conn);
    size_t start = out->size;
    bool switching = response->status == 101;
    buffer_printf(out, "HTTP/1.1 %d %.*s\r\n", response->status, SLICE_ARGS(response->reason));
    for (size_t i = 0; i < response->headers.count; i++) {
        const struct header *line = &response->headers.lines[i];
        if (header_is_forwarded(line) || (switching && line->kind == HEADER_UPGRADE))
            header_write(out, line->name, line->value);
    }
    buffer_add(out, switching ? SLICE("Connection: Upgrade\r\n\r\n") : SLICE("\r\n"));
    account_for_probe(client, out, start);
}

static bool can_read_on_to_next_request(const struct client_conn *client)
{
    const struct framing *framing = &client->stream.framing;
    return framing->complete || (!framing->chunked && framing->length <= DISCARD_LIMIT &&
                                 !client->stream.request.awaits_continue);
}

void response_write_head(struct client_conn *client, const struct response *response)
{
    struct client_request *request = &client->stream.request;
    struct client_response *sent = &client->stream.response;
    INVARIANT(sent->state == RESPONSE_NONE, "a request got a second response");
    sent->state = RESPONSE_STARTED;
    sent->has_body = !request->is_head && status_allows_body(response->status);
    bool open_ended = sent->has_body && response->length == LENGTH_UNKNOWN;
    sent->chunked = open_ended && !request->is_http_1_0;
    sent->ends_at_close = open_ended && request->is_http_1_0;
    if (sent->ends_at_close || client->front->draining || !can_read_on_to_next_request(client))
        request->keep_alive = false;

    struct response_framing framing = {.length = response->status == 204 ? LENGTH_UNKNOWN
                                                                         : response->length,
                                       .ends_at_close = sent->ends_at_close,
                                       .connection = !request->keep_alive   ? "close"
                                                     : request->is_http_1_0 ? "keep-alive"
                                                                            : nullptr};
    struct buffer *out = conn_output(client->conn);
    size_t start = out->size;
    codec_format(&client->codec, response, &framing, out);
    account_for_probe(client, out, start);
    if (!request->dispatching)
        codec_finish(&client->codec);
}

void response_write_body(struct client_conn *client, struct slice piece)
{
    if (!client->stream.response.has_body)
        return;
    if (client->stream.response.chunked)
        chunk_write(client->conn, piece);
    else
        conn_write(client->conn, piece);
}

void response_write_end(struct client_conn *client, const struct headers *trailers)
{
    struct client_response *sent = &client->stream.response;
    INVARIANT(sent->state == RESPONSE_STARTED, "a response ended that was not in progress");
    if (sent->chunked)
        chunk_write_last(client->conn, trailers);
    sent->state = RESPONSE_ENDED;
}

void response_write_problem(struct client_conn *client, const struct problem *problem)
{
    struct arena arena = {};
    struct response response = {};
    struct buffer body = {};
    if (!client->codec.request) /* evhttp responds only to a request that it has parsed */
        codec_parse(&client->codec,
                    client->stream.request.is_head ? SLICE("HEAD / HTTP/1.1\r\n\r\n")
                                                   : SLICE("POST / HTTP/1.1\r\n\r\n"),
                    &response.headers, &arena);
    problem_render(problem, nullptr, &response, &body, &arena);
    response.length = (int64_t)body.size;
    response_write_head(client, &response);
    response_write_body(client, buffer_slice(&body));
    response_write_end(client, nullptr);
    buffer_free(&body);
    arena_free(&arena);
}
