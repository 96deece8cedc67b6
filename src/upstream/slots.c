#include "upstream/slots.h"

#include <string.h>

struct slots {
    struct slots *next;
    int64_t limit, taken;
    struct list queue;
    char name[];
};

struct slot_waiter {
    struct slots *slots;
    struct loop *loop;
    const void *group;
    struct list link; /* in the queue until granted */
    struct task task;
    void (*on_granted)(void *owner); /* null once cancelled */
    void *owner;
};

/* One lock serves all: only upstreams with a limit ever take it. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct slots *registry;

struct slots *slots_for(const char *upstream_name)
{
    pthread_mutex_lock(&lock);
    struct slots *slots = registry;
    while (slots && strcmp(slots->name, upstream_name) != 0)
        slots = slots->next;
    if (!slots) {
        size_t size = strlen(upstream_name) + 1;
        slots = memory_zeroed(sizeof *slots + size);
        memcpy(slots->name, upstream_name, size);
        list_init(&slots->queue);
        slots->next = registry;
        registry = slots;
    }
    pthread_mutex_unlock(&lock);
    return slots;
}

static void grant_while_free(struct slots *slots)
{
    for (struct list *link; slots->taken < slots->limit && (link = list_shift(&slots->queue));) {
        struct slot_waiter *waiter = CONTAINER_OF(link, struct slot_waiter, link);
        slots->taken++;
        loop_post(waiter->loop, &waiter->task);
    }
}

void slots_set_limit(struct slots *slots, int64_t limit)
{
    pthread_mutex_lock(&lock);
    slots->limit = limit;
    grant_while_free(slots);
    pthread_mutex_unlock(&lock);
}

static void waiter_free(struct slot_waiter *waiter)
{
    waiter->loop->jobs--;
    free(waiter);
}

static void on_grant_arrived(struct task *task)
{
    struct slot_waiter *waiter = CONTAINER_OF(task, struct slot_waiter, task);
    if (waiter->on_granted)
        waiter->on_granted(waiter->owner);
    else
        slots_release(waiter->slots);
    waiter_free(waiter);
}

struct slot_waiter *slots_take(struct slots *slots, struct loop *loop, const void *group,
                               void (*on_granted)(void *owner), void *owner)
{
    struct slot_waiter *waiter = nullptr;
    pthread_mutex_lock(&lock);
    if (slots->taken < slots->limit) {
        slots->taken++;
    } else {
        waiter = memory_alloc(sizeof *waiter);
        *waiter = (struct slot_waiter){slots,      loop, group, {}, {.run = on_grant_arrived},
                                       on_granted, owner};
        list_append(&slots->queue, &waiter->link);
        loop->jobs++;
    }
    pthread_mutex_unlock(&lock);
    return waiter;
}

void slots_cancel(struct slot_waiter *waiter)
{
    pthread_mutex_lock(&lock);
    bool was_queued = list_linked(&waiter->link);
    list_remove(&waiter->link);
    pthread_mutex_unlock(&lock);
    if (was_queued)
        waiter_free(waiter);
    else
        waiter->on_granted = nullptr;
}

void slots_release(struct slots *slots)
{
    pthread_mutex_lock(&lock);
    slots->taken--;
    grant_while_free(slots);
    pthread_mutex_unlock(&lock);
}

bool slots_are_wanted(struct slots *slots)
{
    pthread_mutex_lock(&lock);
    bool wanted = !list_empty(&slots->queue);
    pthread_mutex_unlock(&lock);
    return wanted;
}

void *slots_next_in_group(struct slots *slots, const void *group,
                          bool (*accepts)(const void *owner, const void *offer), const void *offer)
{
    struct slot_waiter *waiter = nullptr;
    pthread_mutex_lock(&lock);
    if (!list_empty(&slots->queue) && slots->taken <= slots->limit) {
        const struct slot_waiter *first = CONTAINER_OF(slots->queue.next, struct slot_waiter, link);
        if (first->group == group && accepts(first->owner, offer))
            waiter = CONTAINER_OF(list_shift(&slots->queue), struct slot_waiter, link);
    }
    pthread_mutex_unlock(&lock);
    if (!waiter)
        return nullptr;
    void *owner = waiter->owner;
    waiter_free(waiter);
    return owner;
}
