#include "net/listener.h"

#include "net/resolver.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <sys/stat.h>
#include <unistd.h>

static int new_socket(const struct address *address)
{
    return socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
}

static void remove_if_abandoned(const struct address *address)
{
    struct stat file;
    if (lstat(address->local.sun_path, &file) != 0 || !S_ISSOCK(file.st_mode))
        return;
    int probe = new_socket(address);
    if (probe < 0)
        return;
    if (connect(probe, &address->any, address->size) != 0 && errno == ECONNREFUSED)
        unlink(address->local.sun_path);
    close(probe);
}

static bool bind_unix(int fd, const struct address *address, mode_t mode)
{
    remove_if_abandoned(address);
    /* Nobody can connect before listen(), so the mode is in place in time. */
    return bind(fd, &address->any, address->size) == 0 && chmod(address->local.sun_path, mode) == 0;
}

static bool bind_tcp(int fd, const struct address *address)
{
    const int on = 1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    if (address->any.sa_family == AF_INET6) /* so that 0.0.0.0 and [::] can stand side by side */
        setsockopt(fd, IPPROTO_IPV6, IPV6_V6ONLY, &on, sizeof on);
    return bind(fd, &address->any, address->size) == 0;
}

/* For a name such as localhost, IPv4 is what every client can reach. */
static const struct address *preferred_address(const struct resolution *resolution)
{
    for (size_t i = 0; i < resolution->count; i++)
        if (resolution->addresses[i].any.sa_family == AF_INET)
            return &resolution->addresses[i];
    return &resolution->addresses[0];
}

int listener_open(const struct endpoint *endpoint, mode_t mode, struct error *error)
{
    struct resolution resolution;
    resolver_wait(endpoint, &resolution);
    const char *failure = resolution.failure;

    if (resolution.count) {
        const struct address *address = preferred_address(&resolution);
        int fd = new_socket(address);
        if (fd >= 0 && (endpoint->is_unix ? bind_unix(fd, address, mode) : bind_tcp(fd, address)) &&
            listen(fd, UINT16_MAX) == 0)
            return fd;
        failure = strerror(errno);
        if (fd >= 0)
            close(fd);
    }
    error_set(error, "cannot listen on %s: %s", endpoint_format(endpoint).text, failure);
    return -1;
}
