#include "base/clock.h"
#include "proxy/exchange.h"

#include <stdatomic.h>
#include <sys/param.h>

enum {
    RETRY_MS = 20,
    /* A response waits as long as others keep finding room, but not until its upstream gives up. */
    STANDSTILL_MS = 5000,
    LONGEST_WAIT_MS = 20 * 1000,
    /* Room for the worst case goes back if the body has not ended by then. */
    WORST_CASE_MS = 2000
};

static _Atomic int64_t last_wait_succeeded_ms;
static atomic_size_t all_stepwise;

static void note_size(struct room *room, size_t size, bool is_stepwise)
{
    size_t stepwise = is_stepwise ? size : 0;
    if (stepwise != room->stepwise)
        all_stepwise += stepwise - room->stepwise; /* wraps around to a subtraction */
    room->stepwise = stepwise;
    room->size = size;
}

static bool take(struct run *run, size_t size, bool is_stepwise)
{
    if (!budget_try(&run->hold, size))
        return false;
    note_size(&run->room, size, is_stepwise);
    return true;
}

static void on_worst_case_over(struct timer *timer)
{
    struct run *run = CONTAINER_OF(timer, struct run, room.timer);
    note_size(&run->room, run->body.size, true);
    budget_set(&run->hold, run->body.size);
}

static void set_timer(struct exchange *exchange, int64_t delay_ms, void (*expire)(struct timer *))
{
    struct timer *timer = &exchange->run.room.timer;
    timer_stop(timer);
    timer_init(timer, exchange->exchanges->loop, expire);
    timer_set(timer, delay_ms);
}

/* Bodies of unknown length grow in steps. If they could take all the room that way, each would wait
 * for the others. So past a quarter of it, one goes on only with room for the worst case. */
static bool take_for_unknown_length(struct exchange *exchange)
{
    struct run *run = &exchange->run;
    size_t most = (size_t)exchange->policy->max_stored_response, size = (size_t)run->body_size;
    size_t step = MIN(size + size / 4, most), quarter = budget_limit() / 4;
    if (run->room.has_waited_in_vain || all_stepwise - run->room.stepwise + step <= quarter)
        return take(run, step, true);
    if (!take(run, MAX(step, MIN(most, quarter)), false))
        return false;
    set_timer(exchange, WORST_CASE_MS, on_worst_case_over);
    return true;
}

static bool take_enough(struct exchange *exchange)
{
    int64_t length = exchange->run.response.length;
    return length == LENGTH_UNKNOWN ? take_for_unknown_length(exchange)
                                    : take(&exchange->run, (size_t)length, false);
}

static void try_again(struct timer *timer)
{
    struct exchange *exchange = CONTAINER_OF(timer, struct exchange, run.room.timer);
    struct room *room = &exchange->run.room;
    int64_t now_ms = clock_ms(), waited_ms = now_ms - room->waiting_since_ms;
    room->has_waited_in_vain = waited_ms >= MIN(LONGEST_WAIT_MS, exchange->route->timeout_ms) ||
                               MIN(waited_ms, now_ms - last_wait_succeeded_ms) >= STANDSTILL_MS;
    bool has_room = take_enough(exchange);
    if (!has_room && !room->has_waited_in_vain) {
        timer_set(timer, RETRY_MS);
        return;
    }
    if (has_room)
        last_wait_succeeded_ms = now_ms;
    room->waiting_since_ms = 0;
    room->on_waited(exchange, has_room);
}

enum room_status room_find(struct exchange *exchange,
                           void (*on_waited)(struct exchange *exchange, bool has_room))
{
    struct run *run = &exchange->run;
    struct room *room = &run->room;
    size_t size = (size_t)MAX(run->response.length, run->body_size);
    if (room->waiting_since_ms)
        return ROOM_AWAITED;
    /* A small body is part of what any connection may take. */
    if (size <= MAX(room->size, SEND_PIECE_SIZE) || take_enough(exchange))
        return ROOM_FOUND;
    if (room->has_waited_in_vain || !budget_could_hold(size))
        return ROOM_REFUSED;
    budget_note_refusal();
    room->waiting_since_ms = clock_ms();
    room->on_waited = on_waited;
    set_timer(exchange, RETRY_MS, try_again);
    return ROOM_AWAITED;
}

void room_stop(struct room *room)
{
    timer_stop(&room->timer);
    note_size(room, 0, false);
    room->waiting_since_ms = 0;
}
