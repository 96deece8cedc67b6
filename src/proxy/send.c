#include "proxy/exchange.h"
#include "proxy/reply.h"

enum {
    /* A body that came whole with its head may have found no room, so it must not stay. */
    UNPACED_SIZE = SEND_PIECE_SIZE + LOOP_SCRATCH_SIZE
};

void send_on_drained(struct exchange *exchange)
{
    struct send *send = &exchange->send;
    struct slice bytes = buffer_slice(&send->body->bytes);
    while (exchange->client && send->sent < bytes.size) {
        if (bytes.size > UNPACED_SIZE && stream_is_congested(exchange->client))
            return;
        struct slice piece = slice_first(slice_after(bytes, send->sent), SEND_PIECE_SIZE);
        reply_relay(exchange, piece);
        send->sent += piece.size;
    }
    reply_end(exchange, &send->trailers);
    exchange_end(exchange);
}

void send_begin(struct exchange *exchange, struct response *response, struct shared_body *body)
{
    exchange_move(exchange, STEP_SEND);
    upload_free(&exchange->upload);
    exchange->send.body = body;
    exchange->send.trailers = response->trailers;
    response->length = response_length(response, body->bytes.size);
    reply_start(exchange, response);
    send_on_drained(exchange);
}

void send_free(struct send *send)
{
    shared_body_release(send->body);
}
