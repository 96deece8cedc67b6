/* A one-shot timer that is cheap to push back: a later deadline only changes a number, and the
 * event catches up when it fires. Embed it and find the owner with CONTAINER_OF. */
#pragma once

#include "base/loop.h"

#include <event2/event_struct.h>
#include <stdint.h>

struct timer {
    void (*expire)(struct timer *timer);
    struct loop *loop;
    int64_t deadline_ms; /* 0 when cleared */
    int64_t wakeup_ms;   /* when the event fires; 0 when it is not pending */
    struct event event;
};

void timer_init(struct timer *timer, struct loop *loop, void (*expire)(struct timer *timer));

/* Replaces any earlier deadline. */
void timer_set(struct timer *timer, int64_t delay_ms);

/* The timer will not expire, but the loop still refers to it. */
void timer_clear(struct timer *timer);

/* Clears the timer and takes it out of the loop, as is needed before its memory goes. */
void timer_stop(struct timer *timer);

static inline bool timer_running(const struct timer *timer)
{
    return timer->deadline_ms != 0;
}
