#include "admin/locate.h"

#include "admin/remote.h"

#include <errno.h>
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

/* StateDirectory in systemd/idemproxy.service. */
#define SERVICE_STATE "/var/lib/idemproxy"

/* systemd tells ExecReload= which process it means. The file cannot: the edit that is to be
 * reloaded may have changed or broken the very line that the socket is named after. */
static bool find_by_process(char path[PATH_MAX])
{
    const char *state = getenv("STATE_DIRECTORY"), *main_pid = getenv("MAINPID");
    int64_t pid;
    if (!state || !main_pid || !slice_to_number(slice_of(main_pid), &pid))
        return false;

    glob_t sockets = {};
    snprintf(path, PATH_MAX, "%s/*.sock", state);
    glob(path, 0, nullptr, &sockets);
    bool found = false;
    for (size_t i = 0; !found && i < sockets.gl_pathc; i++) {
        snprintf(path, PATH_MAX, "%s", sockets.gl_pathv[i]);
        found = remote_listener(path) == pid;
    }
    globfree(&sockets);
    return found;
}

/* The service has a state directory of its own, which an operator's shell knows nothing of. */
static void prefer_service(char path[PATH_MAX], const char *state)
{
    if (getenv("STATE_DIRECTORY") || remote_listener(path) >= 0)
        return;
    char service[PATH_MAX];
    snprintf(service, sizeof service, SERVICE_STATE "%s", path + strlen(state));
    if (access(service, F_OK) == 0 || errno == EACCES)
        memcpy(path, service, PATH_MAX);
}

static bool find_by_config(char path[PATH_MAX], const struct config_sources *sources,
                           struct error *error)
{
    struct config_sources locating = *sources;
    locating.settings_only = locating.socket_only = true;
    struct config *config = config_load(&locating, error);
    if (!config)
        return false;
    bool found =
        config->admin_socket || error_set(error, "this needs [admin] socket, which is off");
    if (found) {
        snprintf(path, PATH_MAX, "%s", config->admin_socket);
        if (config->admin_socket_is_default)
            prefer_service(path, config->state_directory);
    }
    config_release(config);
    return found;
}

bool locate_socket(char path[PATH_MAX], const struct config_sources *sources, struct error *error)
{
    return find_by_process(path) || find_by_config(path, sources, error);
}
