#include "daemon/systemd.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

static struct slice variable(const char *name)
{
    const char *value = getenv(name);
    return slice_of(value ? value : "");
}

/* 0 if it is not set, or not a number. */
static int64_t number_in(const char *name)
{
    int64_t number;
    return slice_to_number(variable(name), &number) ? number : 0;
}

void systemd_notify(const char *format, ...)
{
    struct slice path = variable("NOTIFY_SOCKET");
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (!path.size || path.size > sizeof address.sun_path)
        return;
    memcpy(address.sun_path, path.data, path.size);
    if (address.sun_path[0] == '@') /* the abstract namespace */
        address.sun_path[0] = '\0';

    char state[128];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(state, sizeof state, format, arguments);
    va_end(arguments);

    int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
    if (fd < 0)
        return;
    sendto(fd, state, strlen(state), MSG_NOSIGNAL, (struct sockaddr *)&address,
           (socklen_t)(offsetof(struct sockaddr_un, sun_path) + path.size));
    close(fd);
}

int64_t systemd_watchdog_us(void)
{
    int64_t watched = number_in("WATCHDOG_PID");
    return !watched || watched == getpid() ? number_in("WATCHDOG_USEC") : 0;
}

int64_t systemd_passed_fds(struct slice *names)
{
    *names = variable("LISTEN_FDNAMES");
    return number_in("LISTEN_PID") == getpid() ? number_in("LISTEN_FDS") : 0;
}
