#include "proxy/fake_loop.h"

#include "base/clock.h"
#include "base/thread_pool.h"
#include "base/timer.h"
#include "proxy/fake_log.h"

static int64_t now_ms = 1;
static struct list deferred = {&deferred, &deferred}, jobs = {&jobs, &jobs};
static struct timer *timers[256];
static size_t timer_count;

int64_t clock_ms(void)
{
    return now_ms;
}

int64_t clock_us(void)
{
    return now_ms * 1000;
}

int64_t clock_wall_ms(void)
{
    return now_ms + 1800000000000;
}

void timer_init(struct timer *timer, struct loop *loop, void (*expire)(struct timer *timer))
{
    *timer = (struct timer){.expire = expire, .loop = loop};
}

void timer_set(struct timer *timer, int64_t delay_ms)
{
    REQUIRE(timer_count < COUNT_OF(timers), "too many timers");
    if (!timer->wakeup_ms)
        timers[timer_count++] = timer;
    timer->wakeup_ms = timer->deadline_ms = now_ms + delay_ms;
}

void timer_clear(struct timer *timer)
{
    timer->deadline_ms = 0;
}

void timer_stop(struct timer *timer)
{
    for (size_t i = 0; i < timer_count; i++)
        if (timers[i] == timer)
            timers[i] = timers[--timer_count];
    timer->wakeup_ms = timer->deadline_ms = 0;
}

size_t fake_loop_timer_count(void)
{
    return timer_count;
}

static struct timer *first_due(int64_t until_ms)
{
    struct timer *first = nullptr;
    for (size_t i = 0; i < timer_count; i++)
        if (timer_running(timers[i]) && timers[i]->deadline_ms <= until_ms &&
            (!first || timers[i]->deadline_ms < first->deadline_ms))
            first = timers[i];
    return first;
}

void fake_loop_advance(int64_t duration_ms)
{
    int64_t until_ms = now_ms + duration_ms;
    for (struct timer *timer; (timer = first_due(until_ms));) {
        now_ms = timer->deadline_ms;
        timer_stop(timer);
        timer->expire(timer);
        fake_loop_turn();
    }
    now_ms = until_ms;
}

void loop_defer(struct loop *, struct task *task)
{
    if (!list_linked(&task->link))
        list_append(&deferred, &task->link);
}

void fake_loop_turn(void)
{
    for (struct list *link; (link = list_shift(&deferred));) {
        struct task *task = CONTAINER_OF(link, struct task, link);
        task->run(task);
    }
}

void thread_pool_run(struct thread_pool *, struct loop *loop, struct job *job)
{
    job->loop = loop;
    list_append(&jobs, &job->task.link);
}

bool fake_loop_run_job(void)
{
    struct list *link = list_shift(&jobs);
    if (!link)
        return false;
    struct job *job = CONTAINER_OF(link, struct job, task.link);
    job->work(job);
    job->finish(job);
    fake_loop_turn();
    return true;
}
