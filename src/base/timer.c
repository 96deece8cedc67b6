#include "base/timer.h"

#include "base/clock.h"

static void on_wakeup(evutil_socket_t fd, short what, void *argument);

static void schedule(struct timer *timer, int64_t delay_ms)
{
    if (!timer->wakeup_ms)
        evtimer_assign(&timer->event, timer->loop->base, on_wakeup, timer);
    timer->wakeup_ms = timer->deadline_ms;
    evtimer_add(&timer->event, (&(struct timeval){delay_ms / 1000, delay_ms % 1000 * 1000}));
}

static void on_wakeup(evutil_socket_t, short, void *argument)
{
    struct timer *timer = argument;
    timer->wakeup_ms = 0;
    if (!timer_running(timer))
        return;

    int64_t left_ms = timer->deadline_ms - clock_ms();
    if (left_ms > 0) {
        schedule(timer, left_ms);
        return;
    }
    timer->deadline_ms = 0;
    timer->expire(timer);
}

void timer_init(struct timer *timer, struct loop *loop, void (*expire)(struct timer *timer))
{
    timer->expire = expire;
    timer->loop = loop;
    timer->deadline_ms = timer->wakeup_ms = 0;
}

void timer_set(struct timer *timer, int64_t delay_ms)
{
    timer->deadline_ms = clock_ms() + delay_ms;
    if (!timer->wakeup_ms || timer->deadline_ms < timer->wakeup_ms)
        schedule(timer, delay_ms);
}

void timer_clear(struct timer *timer)
{
    timer->deadline_ms = 0;
}

void timer_stop(struct timer *timer)
{
    if (timer->wakeup_ms)
        evtimer_del(&timer->event);
    timer->deadline_ms = timer->wakeup_ms = 0;
}
