#include "daemon/listeners.h"

#include "daemon/systemd.h"
#include "net/listener.h"

#include <event2/util.h>
#include <netdb.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

/* Like a port on loopback, open to every local user; the directory's mode can narrow that. */
#define UNIX_SOCKET_MODE 0666
#define ADMIN_SOCKET_MODE 0600

static void add(struct listeners *listeners, struct listener listener)
{
    listeners->items = memory_resize(listeners->items, (listeners->count + 1) * sizeof listener);
    listeners->items[listeners->count++] = listener;
}

/* 0 if `fd` is no socket. */
static int socket_option(int fd, int name)
{
    int value = 0;
    getsockopt(fd, SOL_SOCKET, name, &value, &(socklen_t){sizeof value});
    return value;
}

static bool adopt_from_systemd(struct listeners *listeners, struct error *error)
{
    struct slice names;
    int64_t count = systemd_passed_fds(&names);
    for (int fd = SYSTEMD_FIRST_FD; fd - SYSTEMD_FIRST_FD < count; fd++) {
        struct slice name = slice_cut(&names, ':');
        if (socket_option(fd, SO_TYPE) != SOCK_STREAM || !socket_option(fd, SO_ACCEPTCONN) ||
            evutil_make_socket_nonblocking(fd) != 0 || evutil_make_socket_closeonexec(fd) != 0)
            return error_set(error,
                             "the socket \"%.*s\" from systemd needs ListenStream= and Accept=no",
                             SLICE_ARGS(name));
        add(listeners, (struct listener){.fd = fd, .tls = slice_equal(name, SLICE("tls"))});
    }
    listeners->from_systemd = count > 0;
    return true;
}

/* 0 if there is no such file. */
static ino_t inode_at(const char *path)
{
    struct stat file;
    return path && lstat(path, &file) == 0 ? file.st_ino : 0;
}

static bool open_each(struct listeners *listeners, const struct endpoints *endpoints, bool tls,
                      struct error *error)
{
    for (size_t i = 0; i < endpoints->count; i++) {
        const struct endpoint *endpoint = &endpoints->items[i];
        int fd = listener_open(endpoint, UNIX_SOCKET_MODE, error);
        if (fd < 0)
            return false;
        const char *path = endpoint->is_unix ? endpoint->name : nullptr;
        add(listeners, (struct listener){fd, tls, path, inode_at(path)});
    }
    return true;
}

bool listeners_open(struct listeners *listeners, const struct config *config, struct error *error)
{
    if (!adopt_from_systemd(listeners, error))
        return false;
    if (listeners->from_systemd)
        return listeners_check(listeners, config, error);
    return open_each(listeners, &config->listen, false, error) &&
           open_each(listeners, &config->tls_listen, true, error);
}

bool listeners_open_monitoring(struct listeners *listeners, const struct config *config,
                               struct error *error)
{
    return open_each(listeners, &config->admin_listen, false, error);
}

bool listeners_open_private(struct listeners *listeners, const char *path, struct error *error)
{
    struct endpoint endpoint = {.is_unix = true};
    snprintf(endpoint.name, sizeof endpoint.name, "%s", path);
    int fd = listener_open(&endpoint, ADMIN_SOCKET_MODE, error);
    if (fd >= 0)
        add(listeners, (struct listener){fd, false, path, inode_at(path)});
    return fd >= 0;
}

bool listeners_check(const struct listeners *listeners, const struct config *config,
                     struct error *error)
{
    for (size_t i = 0; i < listeners->count; i++)
        if (listeners->items[i].tls && !config->front.tls)
            return error_set(error, "a TLS listener is open, which needs tls_cert and tls_key");
    return true;
}

static void describe(const struct listener *listener, struct buffer *out)
{
    struct address address = {.size = sizeof address.local};
    char host[NI_MAXHOST] = "?", port[NI_MAXSERV] = "?";
    getsockname(listener->fd, &address.any, &address.size);
    if (address.any.sa_family == AF_UNIX) {
        buffer_printf(out, "unix:%.*s", (int)sizeof address.local.sun_path, address.local.sun_path);
    } else {
        getnameinfo(&address.any, address.size, host, sizeof host, port, sizeof port,
                    NI_NUMERICHOST | NI_NUMERICSERV);
        buffer_printf(out, address.any.sa_family == AF_INET6 ? "[%s]:%s" : "%s:%s", host, port);
    }
    buffer_add(out, listener->tls ? SLICE(" (TLS)") : SLICE(""));
}

void listeners_describe(const struct listeners *listeners, struct buffer *out)
{
    for (size_t i = 0; i < listeners->count; i++) {
        buffer_add(out, i ? SLICE(", ") : SLICE(""));
        describe(&listeners->items[i], out);
    }
    buffer_add(out, listeners->from_systemd ? SLICE(" from systemd") : SLICE(""));
}

void listeners_close(struct listeners *listeners)
{
    for (size_t i = 0; i < listeners->count; i++) {
        const struct listener *listener = &listeners->items[i];
        /* The name may be a successor's by now. */
        if (listener->path && inode_at(listener->path) == listener->inode)
            unlink(listener->path);
        close(listener->fd);
    }
    free(listeners->items);
    *listeners = (struct listeners){};
}
