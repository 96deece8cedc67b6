/* Putting a configuration into force, at the start and on a reload. */
#include "daemon/daemon.h"

#include "base/budget.h"
#include "base/clock.h"
#include "daemon/heap.h"
#include "daemon/machine.h"
#include "daemon/systemd.h"
#include "upstream/descriptors.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
    RESERVED_FILES =
        128, /* half for the admin interface; the rest for the log, listeners and store */
    RESERVED_FILES_PER_WORKER = 16 /* for its loop, and its connections to the store */
};

/* Clients get half of the descriptors that are not reserved, and upstreams the other half. */
static void fit_to_file_limit(struct front_settings *front, size_t worker_count,
                              struct buffer *notices)
{
    int64_t files = machine_raise_file_limit();
    int64_t reserved = RESERVED_FILES + RESERVED_FILES_PER_WORKER * (int64_t)worker_count;
    int64_t room = MAX((files - MIN(reserved, files - files / 4)) / 2, 1);
    descriptors_set_limit(room);
    if (front->max_connections <= room)
        return;
    buffer_printf(notices,
                  "max_connections is lowered from %" PRId64 " to %" PRId64
                  " to fit the limit of %" PRId64 " open files\n",
                  front->max_connections, room, files);
    front->max_connections = room;
}

static bool set_passwords(struct stores stores, const struct config *config)
{
    bool are_set = store_set_passwords(stores.current, &config->store);
    if (stores.previous && config->previous_store.url)
        are_set &= store_set_passwords(stores.previous, &config->previous_store);
    return are_set;
}

void daemon_adopt(struct daemon *daemon, struct config *config, struct buffer *warnings)
{
    log_configure(config->log_level, config->log_format);
    budget_set_limit((size_t)config->max_buffered);
    heap_configure((size_t)config->max_buffered, daemon->worker_count);

    struct buffer notices = {};
    fit_to_file_limit(&config->front, daemon->worker_count, &notices);
    config_warnings(config, &notices);
    if (daemon->config) {
        config_changes(daemon->first_config, daemon->config, config, &notices);
        if (!set_passwords(daemon->stores, config))
            buffer_add(&notices, SLICE("[store] a password changed, which needs a restart with a "
                                       "plugin, or with another url or sentinel_user\n"));
        config_release(daemon->config);
        config->store = daemon->first_config->store; /* the open store stays until a restart */
    }
    for (struct slice lines = buffer_slice(&notices); lines.size;) {
        struct slice line = slice_cut(&lines, '\n');
        log_warn("%.*s", SLICE_ARGS(line));
        if (warnings)
            buffer_printf(warnings, "warning: %.*s\n", SLICE_ARGS(line));
    }
    buffer_free(&notices);
    daemon->config = config_retain(config);
}

static bool replace_config(struct daemon *daemon, struct buffer *warnings, struct error *error)
{
    struct config *config = config_load(daemon->sources, error);
    if (!config)
        return false;
    bool fits = listeners_check(&daemon->listeners, config, error) &&
                config_check_change(daemon->config, config, error);
    if (fits) {
        daemon_adopt(daemon, config, warnings);
        workers_reconfigure(&daemon->workers, config);
    }
    config_release(config);
    return fits;
}

bool daemon_reload(struct daemon *daemon, struct buffer *warnings, struct error *error)
{
    bool reloaded;
    if (daemon->draining) {
        reloaded = error_set(error, "the daemon is stopping");
    } else {
        systemd_notify("RELOADING=1\nMONOTONIC_USEC=%" PRId64, clock_us());
        reloaded = replace_config(daemon, warnings, error);
        admin_note_reload(daemon->admin, reloaded ? daemon->config : nullptr);
        systemd_notify("READY=1\nSTATUS=%s",
                       reloaded ? "Serving" : "Serving; the last reload failed");
    }
    if (reloaded)
        log_info("configuration reloaded");
    else
        log_error("reload failed, so nothing changed: %s", error->text);
    return reloaded;
}
