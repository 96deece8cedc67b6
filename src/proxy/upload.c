#include "proxy/exchange.h"
#include "proxy/refusal.h"

enum {
    /* A body this large has its room set aside, so that once admitted it can finish... */
    RESERVED_FROM = 1024 * 1024,
    /* ...but any upload must come at a pace that would fill its room in this many intervals. */
    PACE_INTERVAL_MS = 5000,
    PACE_INTERVALS = 24
};

/* The larger of the body and the rest. A small request is part of what any connection may take: if
 * it counted, many of them on a hanging route would use up the room of all others. */
static size_t hold_for(const struct exchange *exchange, size_t body_size)
{
    size_t own_size = exchange_size(exchange);
    size_t size = body_size > own_size ? body_size : own_size;
    return size > BUDGET_SMALL_HOLD ? size : 0;
}

static bool admit(struct exchange *exchange, int64_t size, size_t room)
{
    struct upload *upload = &exchange->upload;
    if (size > exchange->policy->max_request_body)
        refuse(exchange, REFUSAL_TOO_LARGE);
    else if (!budget_request_or_free(&upload->hold, hold_for(exchange, room), &upload->body))
        refuse(exchange, REFUSAL_NO_MEMORY);
    return exchange->step != STEP_DONE;
}

static void check_pace(struct timer *timer);

static void watch_pace(struct exchange *exchange)
{
    exchange->upload.size_at_last_check = exchange->upload.body.size;
    exchange->upload.refusals_at_last_check = budget_refusals();
    exchange_set_timer(exchange, PACE_INTERVAL_MS, check_pace);
}

/* A slow upload gives back the room that it has not filled, and competes for that piece by
 * piece. What it has filled, it keeps only while nobody else is turned away. */
static void check_pace(struct timer *timer)
{
    struct exchange *exchange = CONTAINER_OF(timer, struct exchange, timer);
    struct upload *upload = &exchange->upload;
    size_t size = upload->body.size, room = upload->hold.size;
    bool is_slow = size - upload->size_at_last_check < room / PACE_INTERVALS;
    bool is_in_the_way = size > BUDGET_SMALL_HOLD && size > room / 2 &&
                         budget_refusals() != upload->refusals_at_last_check;

    if (is_slow && is_in_the_way) {
        report_cause(exchange, "the body came too slowly while others needed its room");
        refuse(exchange, REFUSAL_NO_MEMORY);
        return;
    }
    if (is_slow) {
        buffer_shrink(&upload->body);
        budget_set(&upload->hold, hold_for(exchange, size));
    }
    watch_pace(exchange);
}

void upload_on_data(struct exchange *exchange, struct slice piece)
{
    size_t size = exchange->upload.body.size + piece.size;
    if (!admit(exchange, (int64_t)size, size))
        return;
    /* Not on the client's word alone: even an untouched block may be resident from earlier use. */
    int64_t length = exchange->request.length;
    if (length > 0 && exchange->upload.hold.size >= (size_t)length / 2)
        buffer_presize(&exchange->upload.body, (size_t)length);
    else if (size >= RESERVED_FROM && exchange->upload.body.size < RESERVED_FROM)
        buffer_leave_heap(&exchange->upload.body);
    buffer_add(&exchange->upload.body, piece);
    if (size > BUDGET_SMALL_HOLD && !timer_running(&exchange->timer))
        watch_pace(exchange);
}

/* A trailer may say who is calling, so it counts as a header does. It must never pass for the
 * header of its name, which a gateway may vouch for. */
static void count_for_identity(struct exchange *exchange, const struct header *trailer)
{
    struct buffer name = {};
    buffer_printf(&name, "trailer-%.*s", SLICE_ARGS(trailer->name));
    headers_append(&exchange->request.headers, &exchange->arena,
                   (struct header){.name = arena_take(&exchange->arena, &name),
                                   .value = trailer->value,
                                   .is_implied = true});
}

void upload_on_end(struct exchange *exchange, const struct headers *trailers)
{
    exchange->upload.is_whole = true;
    exchange->upload.trailers = *trailers;
    for (size_t i = 0; i < trailers->count; i++)
        count_for_identity(exchange, &trailers->lines[i]);
    identify_begin(exchange);
}

void upload_begin(struct exchange *exchange)
{
    exchange_move(exchange, STEP_UPLOAD);
    int64_t length = exchange->request.length;
    bool reserves = length >= RESERVED_FROM;
    if (!exchange_hold_request_head(exchange) ||
        !admit(exchange, length, reserves ? (size_t)length : 0))
        return;
    if (reserves)
        watch_pace(exchange);
    exchange_accept_client(exchange);
}

void upload_free(struct upload *upload)
{
    buffer_free(&upload->body);
    budget_set(&upload->hold, 0);
}
