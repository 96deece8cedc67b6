/* The threads that serve requests, each with a loop and a proxy. These calls are for the main
 * thread, and return when every worker has done its part. */
#pragma once

#include "daemon/listeners.h"

#include <semaphore.h>

/* Starts zeroed, and must outlive the loop that workers_drain() is given. */
struct workers {
    struct worker *items;
    size_t count;
    struct front_group group;
    struct stores stores;
    const struct listeners *listeners;

    /* The call under way. */
    void (*command)(struct worker *worker);
    struct config *config;
    sem_t done;

    _Atomic size_t draining;
    struct loop *main_loop;
    struct task *drained;
};

/* Borrows the stores until workers_stop(), and the sockets until then or workers_drain(). */
bool workers_start(struct workers *workers, size_t count, struct config *config,
                   struct stores stores, const struct listeners *listeners, struct error *error);

void workers_reconfigure(struct workers *workers, struct config *config);

/* Does not return while a worker is stuck. */
void workers_ping(struct workers *workers);

/* They stop accepting. `drained` is posted to `loop` when they have nothing left to do. */
void workers_drain(struct workers *workers, struct loop *loop, struct task *drained);

/* Ends the threads, if any, and returns how many keys that leaves unsettled. */
size_t workers_stop(struct workers *workers);
