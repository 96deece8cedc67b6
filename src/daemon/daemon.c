/* The daemon's life: start, signals, drain and exit. */
#include "daemon/daemon.h"

#include "claims/recovery.h"
#include "daemon/heap.h"
#include "daemon/machine.h"
#include "daemon/systemd.h"

#include <signal.h>
#include <unistd.h>

static void on_drained(struct task *task)
{
    loop_stop(CONTAINER_OF(task, struct daemon, drained)->loop);
}

static void on_drain_deadline(struct timer *timer)
{
    log_warn("drain_timeout has passed: closing what is left");
    loop_stop(timer->loop);
}

static void begin_drain(struct daemon *daemon)
{
    daemon->draining = true;
    admin_note_drain(daemon->admin);
    systemd_notify("STOPPING=1\nSTATUS=Draining");
    workers_drain(&daemon->workers, daemon->loop, &daemon->drained);
    /* systemd's go on listening, for our successor. */
    if (!daemon->listeners.from_systemd)
        listeners_close(&daemon->listeners);
    timer_set(&daemon->drain_deadline, daemon->config->drain_timeout_ms);
    log_info("draining: finishing the requests in flight; a second signal exits at once");
}

static void on_signal(evutil_socket_t number, short, void *argument)
{
    struct daemon *daemon = argument;
    if (number == SIGHUP) {
        struct error logged;
        daemon_reload(daemon, nullptr, &logged);
    } else if (!daemon->draining) {
        begin_drain(daemon);
    } else {
        log_warn("second signal: exiting at once; keys in flight become unknown");
        log_flush();
        _exit(EXIT_FAILURE);
    }
}

static void exit_at_once(int)
{
    _exit(EXIT_FAILURE);
}

static void catch_signals(struct daemon *daemon)
{
    static const int numbers[DAEMON_SIGNALS] = {SIGHUP, SIGINT, SIGTERM};
    signal(SIGPIPE, SIG_IGN);
    signal(SIGXFSZ, SIG_IGN); /* a file size limit is then a full store, not a crash */
    /* What libevent puts back while we exit. */
    signal(SIGHUP, SIG_IGN);
    signal(SIGINT, exit_at_once);
    signal(SIGTERM, exit_at_once);
    for (size_t i = 0; i < DAEMON_SIGNALS; i++) {
        daemon->signals[i] =
            memory_check(evsignal_new(daemon->loop->base, numbers[i], on_signal, daemon));
        evsignal_add(daemon->signals[i], nullptr);
    }
}

/* A stuck worker holds back the word to systemd, which then restarts us. */
static void on_watchdog(struct timer *timer)
{
    struct daemon *daemon = CONTAINER_OF(timer, struct daemon, watchdog);
    workers_ping(&daemon->workers);
    systemd_notify("WATCHDOG=1");
    timer_set(timer, daemon->watchdog_interval_ms);
}

static void start_watchdog(struct daemon *daemon)
{
    int64_t timeout_us = systemd_watchdog_us();
    if (!timeout_us)
        return;
    daemon->watchdog_interval_ms = timeout_us / 1000 / 3 + 1;
    timer_set(&daemon->watchdog, daemon->watchdog_interval_ms);
}

static void announce(const struct daemon *daemon)
{
    struct buffer line = {};
    listeners_describe(&daemon->listeners, &line);
    const struct endpoints *upstream = &daemon->config->upstreams[0].endpoints;
    for (size_t i = 0; i < upstream->count; i++)
        buffer_printf(&line, "%s%s", i ? ", " : "; upstream ",
                      endpoint_format(&upstream->items[i]).text);
    log_info("idemproxy " IDEMPROXY_VERSION " is listening on %.*s; store %s; %zu worker%s",
             SLICE_ARGS(buffer_slice(&line)), daemon->config->store_label, daemon->worker_count,
             daemon->worker_count == 1 ? "" : "s");
    buffer_free(&line);
    if (daemon->stores.previous)
        log_info("keys are also kept in the previous store, %s with the prefix %s",
                 daemon->config->previous_store_label ? daemon->config->previous_store_label
                                                      : daemon->config->store_label,
                 daemon->config->previous_store.prefix);
    systemd_notify("READY=1\nSTATUS=Serving");
}

static bool on_reload_command(void *daemon, struct buffer *warnings, struct error *error)
{
    return daemon_reload(daemon, warnings, error);
}

static void start_admin(struct daemon *daemon)
{
    daemon->admin =
        admin_new(daemon->loop, daemon->stores, daemon->config, on_reload_command, daemon);
    for (size_t i = 0; i < daemon->monitoring_listeners.count; i++)
        admin_serve_monitoring(daemon->admin, daemon->monitoring_listeners.items[i].fd);
    for (size_t i = 0; i < daemon->command_listeners.count; i++)
        admin_serve_commands(daemon->admin, daemon->command_listeners.items[i].fd);
}

static bool open_admin_socket(struct daemon *daemon, struct error *error)
{
    const struct config *config = daemon->config;
    if (!config->admin_socket)
        return true;
    /* It is named after an address that is ours now, so whoever still has it is draining. */
    if (config->admin_socket_is_default && !daemon->listeners.from_systemd)
        unlink(config->admin_socket);
    return listeners_open_private(&daemon->command_listeners, config->admin_socket, error);
}

static bool open_stores(struct daemon *daemon, struct error *error)
{
    const struct config *config = daemon->config;
    struct stores *stores = &daemon->stores;
    size_t remember = (size_t)config->remember / (config->previous_store.url ? 2 : 1);
    if (!(stores->current = store_open(&config->store, error)))
        return false;
    daemon->recovery = recovery_start(daemon->loop, stores->current, remember);
    if (!config->previous_store.url)
        return true;
    if (!(stores->previous = store_open(&config->previous_store, error)))
        return error_set(error, "previous_url: %s", error->text);
    daemon->previous_recovery = recovery_start(daemon->loop, stores->previous, remember);
    return true;
}

static bool start(struct daemon *daemon, struct error *error)
{
    struct config *config = daemon->config;
    if (!(daemon->loop = loop_new(error)))
        return false;
    timer_init(&daemon->watchdog, daemon->loop, on_watchdog);
    timer_init(&daemon->drain_deadline, daemon->loop, on_drain_deadline);
    heap_start_trimming(&daemon->heap_trimming, daemon->loop);
    catch_signals(daemon);

    if (config->state_directory && !machine_make_directory(config->state_directory, error))
        return error_set(error, "%s; set STATE_DIRECTORY to a directory for the daemon's files",
                         error->text);
    /* The admin socket comes late, so that a start that fails leaves it with its owner. */
    return listeners_open(&daemon->listeners, config, error) &&
           listeners_open_monitoring(&daemon->monitoring_listeners, config, error) &&
           open_stores(daemon, error) && open_admin_socket(daemon, error) &&
           workers_start(&daemon->workers, daemon->worker_count, config, daemon->stores,
                         &daemon->listeners, error);
}

/* Undoes as much of start() as was done. Returns how many keys are left unsettled. */
static size_t stop(struct daemon *daemon)
{
    size_t unsettled = workers_stop(&daemon->workers);
    if (daemon->admin)
        admin_free(daemon->admin);
    recovery_stop(daemon->recovery);
    recovery_stop(daemon->previous_recovery);
    listeners_close(&daemon->listeners);
    listeners_close(&daemon->monitoring_listeners);
    listeners_close(&daemon->command_listeners);
    if (daemon->loop) {
        timer_stop(&daemon->watchdog);
        timer_stop(&daemon->heap_trimming);
        timer_stop(&daemon->drain_deadline);
        for (size_t i = 0; i < DAEMON_SIGNALS; i++)
            event_free(daemon->signals[i]);
        loop_free(daemon->loop);
    }
    if (daemon->stores.current)
        store_close(daemon->stores.current);
    if (daemon->stores.previous)
        store_close(daemon->stores.previous);
    config_release(daemon->config);
    return unsettled;
}

int daemon_run(const struct config_sources *sources, struct config *config)
{
    struct daemon daemon = {
        .sources = sources,
        .first_config = config,
        .worker_count = config->workers == WORKERS_AUTO ? machine_cpus() : (size_t)config->workers,
        .drained.run = on_drained};
    log_start();
    daemon_adopt(&daemon, config, nullptr);

    struct error error;
    bool started = start(&daemon, &error);
    if (started) {
        start_admin(&daemon);
        announce(&daemon);
        start_watchdog(&daemon);
        loop_run(daemon.loop);
    } else {
        log_error("cannot start: %s", error.text);
    }

    size_t unsettled = stop(&daemon);
    if (unsettled)
        log_error("stopped with %zu key%s unsettled", unsettled, unsettled == 1 ? "" : "s");
    else if (started)
        log_info("stopped");
    log_flush();
    return started && !unsettled ? EXIT_SUCCESS : EXIT_FAILURE;
}
