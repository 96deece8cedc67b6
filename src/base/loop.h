/* One thread's event loop. Only loop_post() may be called from another thread. */
#pragma once

#include "base/error.h"
#include "base/list.h"

#include <event2/event.h>
#include <pthread.h>

/* A call to make later. Embed it, set `run`, and find the owner with CONTAINER_OF. */
struct task {
    struct list link;
    void (*run)(struct task *task);
};

enum {
    LOOP_SCRATCH_SIZE = 128 * 1024
};

struct loop {
    struct event_base *base;
    char *scratch; /* where connections read to; good until the current event returns */
    size_t jobs;   /* handed to other threads and not yet back; loop_free() waits for them */

    struct list deferred;
    struct event *deferred_event;

    pthread_mutex_t mailbox_lock;
    struct list mailbox;
    struct event *mailbox_event;
};

struct loop *loop_new(struct error *error);
void loop_run(struct loop *loop);
void loop_stop(struct loop *loop);
void loop_free(struct loop *loop);

/* Runs `task` after the events that are ready now, so work deferred by many of them forms one
 * batch. Does nothing if the task is already waiting. */
void loop_defer(struct loop *loop, struct task *task);

/* Withdraws a deferred task, if it is waiting. A posted task cannot be withdrawn. */
void task_cancel(struct task *task);

/* Runs `task` on the loop's thread. Tasks run in the order they were posted. */
void loop_post(struct loop *loop, struct task *task);
