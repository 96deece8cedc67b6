/* Exchanges that go on without their clients. Each keeps a place in `max_connections`, together
 * they take half of it at most, and each has a deadline, whatever its step. */
#pragma once

#include "base/timer.h"
#include "front/front.h"

struct exchange;

/* One worker's. */
struct abandoned_list {
    struct front_group *group;
    struct list oldest_first;
    int64_t count;
    struct timer check; /* runs while the worker has more than its share */
};

struct abandoned {
    struct list link;
    struct timer deadline;
    bool is_given_up;
};

void abandoned_list_init(struct abandoned_list *list, struct loop *loop, struct front_group *group);

/* The exchange is given up after `delay_ms`, or sooner if there are too many; perhaps before
 * this returns. */
void abandoned_add(struct exchange *exchange, int64_t delay_ms);

/* Does nothing to an exchange that is not in the list. */
void abandoned_remove(struct exchange *exchange);
