#include "base/clock.h"
#include "http/coding.h"
#include "proxy/exchange.h"
#include "proxy/refusal.h"
#include "proxy/reply.h"

static void send_decoded_piece(struct timer *timer);

/* One piece per turn of the loop, however far the body expands. */
void replay_on_drained(struct exchange *exchange)
{
    if (!stream_is_congested(exchange->client))
        exchange_set_timer(exchange, 0, send_decoded_piece);
}

static void send_decoded_piece(struct timer *timer)
{
    struct exchange *exchange = CONTAINER_OF(timer, struct exchange, timer);
    struct slice piece;
    enum decoder_status status = decoder_next(exchange->replay.decoder, &piece);
    reply_relay(exchange, piece);
    if (status == DECODER_MORE) {
        replay_on_drained(exchange);
        return;
    }
    if (status == DECODER_DONE) {
        reply_end(exchange, &exchange->replay.trailers);
    } else {
        report_cause(exchange, "the stored body does not decode");
        reply_abort(exchange);
    }
    exchange_end(exchange);
}

/* A strong tag stands for the coded bytes alone (RFC 9110, 8.8.3.3). */
static void weaken_entity_tags(struct headers *headers, struct arena *arena)
{
    for (struct header *line = headers->lines; line < headers->lines + headers->count; line++) {
        if (!slice_equal_nocase(line->name, SLICE("ETag")) ||
            slice_starts_with(line->value, SLICE("W/")))
            continue;
        struct buffer weak = {};
        buffer_printf(&weak, "W/%.*s", SLICE_ARGS(line->value));
        line->value = arena_take(arena, &weak);
    }
}

/* False if the body is not what its Content-Encoding says, and so goes out as it first did. */
static bool send_decoded(struct exchange *exchange, struct response *response, enum coding coding,
                         struct slice body)
{
    struct slice piece;
    exchange->replay.decoder = decoder_new(coding, body);
    enum decoder_status status = decoder_next(exchange->replay.decoder, &piece);
    if (status == DECODER_CORRUPT)
        return false;

    /* A slow reader holds on to the decoder and its window. */
    if (status == DECODER_MORE &&
        !budget_request(&exchange->replay.hold, decoder_size(exchange->replay.decoder))) {
        refuse(exchange, REFUSAL_NO_MEMORY);
        return true;
    }

    headers_remove_if(&response->headers, header_describes_coded_bytes);
    headers_remove_if(&response->trailers, header_describes_coded_bytes);
    weaken_entity_tags(&response->headers, &exchange->arena);
    exchange->replay.trailers = response->trailers;
    if (status == DECODER_DONE) {
        reply_whole(exchange, response, piece);
        exchange_end(exchange);
        return true;
    }
    reply_start(exchange, response);
    reply_relay(exchange, piece);
    replay_on_drained(exchange);
    return true;
}

static bool is_age(const struct header *line)
{
    return slice_equal_nocase(line->name, SLICE("Age"));
}

/* Tells clients that rate limits and the like in the response are stale (RFC 9111, 5.1). */
static void set_age(struct headers *headers, int64_t answered_ms, struct arena *arena)
{
    int64_t waited_ms = clock_wall_ms() - answered_ms, earlier_s = 0;
    for (size_t i = 0; i < headers->count; i++)
        if (is_age(&headers->lines[i]))
            slice_to_number(headers->lines[i].value, &earlier_s);
    headers_remove_if(headers, is_age);
    uint64_t age_s = (uint64_t)earlier_s + (uint64_t)(waited_ms > 0 ? waited_ms / 1000 : 0);
    headers_add(headers, arena, SLICE("Age"),
                text_number(age_s, arena_alloc(arena, TEXT_NUMBER_SIZE)));
}

static void send_stored(struct exchange *exchange, const struct stored_response *stored)
{
    struct replay *replay = &exchange->replay;
    exchange->report.outcome = OUTCOME_REPLAYED;
    /* `replay_headers` may have narrowed since. */
    struct response response = {
        .status = replay->status,
        .reason = stored->reason,
        .headers = decide_stored_headers(exchange->policy, &stored->headers, &exchange->arena),
        .length = LENGTH_UNKNOWN,
        .trailers = decide_stored_headers(exchange->policy, &stored->trailers, &exchange->arena)};
    set_age(&response.headers, replay->answered_ms, &exchange->arena);

    enum coding coding = coding_to_undo(&response.headers, &exchange->request);
    if (coding != CODING_AS_STORED && exchange->client && stored->body.size &&
        send_decoded(exchange, &response, coding, stored->body))
        return;
    if (replay->body) {
        send_begin(exchange, &response, shared_body_retain(replay->body));
        return;
    }
    reply_whole(exchange, &response, stored->body);
    exchange_end(exchange);
}

static void on_fetched(struct reader *reader, enum fetch_result result)
{
    static const enum refusal refusals[] = {[FETCH_NO_ROOM] = REFUSAL_NO_MEMORY,
                                            [FETCH_STORE_FAILED] = REFUSAL_STORE_DOWN,
                                            [FETCH_UNREADABLE] = REFUSAL_UNREADABLE};
    struct exchange *exchange = CONTAINER_OF(reader, struct exchange, replay.reader);
    if (result == FETCH_PENDING || exchange->step == STEP_DONE)
        return;
    if (result == FETCH_OPENED) {
        exchange->replay.body = shared_body_retain(reader->body);
        send_stored(exchange, reader->response);
    } else if (result == FETCH_MISSING) {
        report_cause(exchange, "the store has lost a piece of the answer");
        refuse(exchange, REFUSAL_NOT_STORED);
    } else {
        refuse(exchange, refusals[result]);
    }
}

static void replay_from_pieces(struct exchange *exchange, const struct finding *finding)
{
    struct reader *reader = &exchange->replay.reader;
    struct pieces pieces = pieces_of(&finding->record);
    struct sha256 key;
    exchange->report.outcome = OUTCOME_REPLAYED; /* should its client leave first */
    reader->on_done = on_fetched;
    if (!exchange->client)
        exchange_end(exchange);
    else if (!seal_find_key(&finding->record, &finding->caller_key,
                            &exchange->route->identity.secrets, &key))
        refuse(exchange, REFUSAL_UNREADABLE);
    else
        on_fetched(reader,
                   reader_join(reader,
                               claims_fetches(exchange->claims.claims[exchange->claims.found_in]),
                               &pieces, &key));
}

/* A record of format 1 may have a large body, which a slow reader holds on to. */
static bool keep_large_body(struct replay *replay, struct slice body)
{
    if (!budget_request(&replay->hold, body.size))
        return false;
    struct buffer copy = {};
    buffer_add(&copy, body);
    replay->body = shared_body_new(&copy, &replay->hold);
    return true;
}

static void replay_from_record(struct exchange *exchange, const struct finding *finding)
{
    struct replay *replay = &exchange->replay;
    struct stored_response stored;
    if (!seal_open(&finding->record, &finding->caller_key, &exchange->route->identity.secrets,
                   &stored, &exchange->arena)) {
        refuse(exchange, REFUSAL_UNREADABLE);
    } else if (stored.body.size > SEND_PIECE_SIZE && !keep_large_body(replay, stored.body)) {
        refuse(exchange, REFUSAL_NO_MEMORY);
    } else {
        if (replay->body)
            stored.body = buffer_slice(&replay->body->bytes);
        send_stored(exchange, &stored);
    }
}

void replay_begin(struct exchange *exchange, const struct finding *finding)
{
    exchange_move(exchange, STEP_REPLAY);
    exchange->replay.status = finding->record.status;
    exchange->replay.answered_ms = finding->record.answered_ms;
    if (finding->record.state == RECORD_DONE_NOT_STORED)
        refuse(exchange, REFUSAL_NOT_STORED);
    else if (exchange->observation)
        shadow_replay(exchange, &finding->record);
    else if (finding->record.pieces_size)
        replay_from_pieces(exchange, finding);
    else
        replay_from_record(exchange, finding);
}

void replay_free(struct replay *replay)
{
    decoder_free(replay->decoder);
    reader_leave(&replay->reader);
    shared_body_release(replay->body);
    budget_set(&replay->hold, 0);
}
