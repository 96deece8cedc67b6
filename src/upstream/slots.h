/* An upstream's `max_connections`, across workers and reloads: each HTTP/1 connection and each
 * HTTP/2 stream holds a slot, and requests that find none wait in one queue. */
#pragma once

#include "base/loop.h"

#include <stdint.h>

struct slots;

/* A place in the queue. */
struct slot_waiter;

/* Finds or adds by the upstream's name. Slots last as long as the process. */
struct slots *slots_for(const char *upstream_name);

void slots_set_limit(struct slots *slots, int64_t limit);

/* Takes a slot and returns null, or else joins the queue. Then `on_granted` comes later on
 * `loop`, with a slot that is the owner's to release, and the waiter is gone. */
struct slot_waiter *slots_take(struct slots *slots, struct loop *loop, const void *group,
                               void (*on_granted)(void *owner), void *owner);

/* Leaves the queue. No callback follows. */
void slots_cancel(struct slot_waiter *waiter);

/* Passes the slot to the first in the queue, if there is one. */
void slots_release(struct slots *slots);

bool slots_are_wanted(struct slots *slots);

/* If the first in the queue is of `group`, which belongs to the calling thread, and `accepts` the
 * connection on offer, takes it out of the queue and returns its owner, to be handed that
 * connection along with the slot. */
void *slots_next_in_group(struct slots *slots, const void *group,
                          bool (*accepts)(const void *owner, const void *offer), const void *offer);
