/* The serving process. All of it lives on the main thread, whose loop handles signals. */
#pragma once

#include "admin/admin.h"
#include "base/timer.h"
#include "daemon/workers.h"

enum {
    DAEMON_SIGNALS = 3
};

struct daemon {
    const struct config_sources *sources;
    struct config *first_config; /* what needs a restart stays as it is here */
    struct config *config;
    size_t worker_count;

    struct loop *loop;
    struct event *signals[DAEMON_SIGNALS];
    struct stores stores;
    struct recovery *recovery, *previous_recovery;
    struct listeners listeners;
    struct workers workers;
    struct listeners monitoring_listeners, command_listeners;
    struct admin *admin;

    int64_t watchdog_interval_ms;
    struct timer watchdog;
    struct timer heap_trimming;

    bool draining;
    struct timer drain_deadline;
    struct task drained;
};

/* Serves until a signal says to stop, and returns the exit status. Borrows both arguments. */
int daemon_run(const struct config_sources *sources, struct config *config);

/* Loads the configuration again, and applies all of it or nothing. Logs either way,
 * and treats `warnings` as daemon_adopt() does. */
bool daemon_reload(struct daemon *daemon, struct buffer *warnings, struct error *error);

/* Retains a configuration that no worker has seen yet, fits it to the machine, and applies what is
 * process-wide. Logs its warnings, and appends them to `warnings` unless that is null. */
void daemon_adopt(struct daemon *daemon, struct config *config, struct buffer *warnings);
