/* Writing replies, in the framing that the client can take. */
#include "front/internal.h"
#include "http/chunk.h"

enum {
    DISCARD_LIMIT = 64 * 1024 /* a longer unread body costs more than a new connection */
};

static const struct slice status_line_start = SLICE_INIT("HTTP/1.");

/* A close and a half-close look the same until something is sent. Every reply starts with these
 * bytes: a client that is still reading gets them early, and one that left answers with a reset. */
void reply_probe(struct client *client)
{
    if (client->turn.reply != REPLY_NONE || client->turn.probed)
        return;
    client->turn.probed = true;
    conn_write(client->conn, status_line_start);
}

/* Takes what a probe has already sent out of the head that begins at `start`. */
static void account_for_probe(struct client *client, struct buffer *out, size_t start)
{
    if (!client->turn.probed)
        return;
    client->turn.probed = false;
    out->size -= status_line_start.size;
    memmove(out->data + start, out->data + start + status_line_start.size, out->size - start);
}

/* evhttp formats only final replies. */
void reply_write_informational(struct client *client, const struct response *response)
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

void client_reply_interim(struct client *client, const struct response *response)
{
    if (!client->turn.is_http_1_0 && !client_is_congested(client))
        reply_write_informational(client, response);
}

static bool can_read_on_to_next_request(const struct client *client)
{
    const struct framing *framing = &client->framing;
    return framing->complete ||
           (!framing->chunked && framing->length <= DISCARD_LIMIT && !client->turn.awaits_continue);
}

void client_reply_start(struct client *client, const struct response *response)
{
    struct turn *turn = &client->turn;
    turn->reply = REPLY_STARTED;
    turn->reply_has_body = !turn->is_head && status_allows_body(response->status);
    bool open_ended = turn->reply_has_body && response->length == LENGTH_UNKNOWN;
    turn->reply_chunked = open_ended && !turn->is_http_1_0;
    turn->reply_ends_at_close = open_ended && turn->is_http_1_0;
    if (turn->reply_ends_at_close || client->front->draining ||
        !can_read_on_to_next_request(client))
        turn->keep_alive = false;

    struct reply_framing framing = {.length =
                                        response->status == 204 ? LENGTH_UNKNOWN : response->length,
                                    .ends_at_close = turn->reply_ends_at_close,
                                    .connection = !turn->keep_alive   ? "close"
                                                  : turn->is_http_1_0 ? "keep-alive"
                                                                      : NULL};
    struct buffer *out = conn_output(client->conn);
    size_t start = out->size;
    codec_format(&client->codec, response, &framing, out);
    account_for_probe(client, out, start);
    if (!turn->dispatching)
        codec_finish(&client->codec);
}

void client_reply_write(struct client *client, struct slice piece)
{
    if (!client->turn.reply_has_body)
        return;
    if (client->turn.reply_chunked)
        chunk_write(client->conn, piece);
    else
        conn_write(client->conn, piece);
}

void client_reply_end(struct client *client)
{
    if (client->turn.reply_chunked)
        conn_write(client->conn, LAST_CHUNK);
    client->events = NULL;
    client->turn.reply = REPLY_ENDED;
    connection_advance(client);
}

void client_reply(struct client *client, const struct response *response, struct slice body)
{
    struct response sized = *response;
    sized.length = status_allows_body(response->status) ? (int64_t)body.size : LENGTH_UNKNOWN;
    client_reply_start(client, &sized);
    client_reply_write(client, body);
    client_reply_end(client);
}

bool client_is_congested(const struct client *client)
{
    return conn_backlog(client->conn) > CONN_HIGH_WATER;
}

void client_abort(struct client *client)
{
    struct turn *turn = &client->turn;
    client->events = NULL;
    if (turn->reply == REPLY_NONE || (turn->reply == REPLY_STARTED && turn->reply_ends_at_close)) {
        connection_close(client, "the reply was cut off");
        return;
    }
    turn->keep_alive = false;
    turn->reply = REPLY_ENDED;
    connection_advance(client);
}
