#include "admin/remote.h"

#include "base/text.h"

#include <errno.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/un.h>
#include <unistd.h>

enum {
    TIMEOUT_S = 60,
    READ_SIZE = 64 * 1024
};

static bool connect_to(int fd, const char *path, struct error *error)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    if (strlen(path) >= sizeof address.sun_path)
        return error_set(error, "%s is too long for the path of a socket", path);
    memcpy(address.sun_path, path, strlen(path));

    struct timeval timeout = {.tv_sec = TIMEOUT_S};
    setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    if (connect(fd, (struct sockaddr *)&address, sizeof address) == 0)
        return true;
    if (errno == EACCES)
        return error_set(error, "%s is only for root and the daemon's user; try sudo", path);
    return error_set(error,
                     "no daemon listens on %s (%s); if one is running, give the -c or --listen "
                     "that it started with, or its --socket",
                     path, strerror(errno));
}

static int open_connection(const char *path, struct error *error)
{
    int fd = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    if (fd < 0) {
        error_set(error, "cannot create a socket: %s", strerror(errno));
    } else if (!connect_to(fd, path, error)) {
        close(fd);
        fd = -1;
    }
    return fd;
}

pid_t remote_listener(const char *socket_path)
{
    struct error ignored;
    int fd = open_connection(socket_path, &ignored);
    if (fd < 0)
        return -1;
    struct ucred peer = {};
    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer});
    close(fd);
    return peer.pid;
}

/* A failure shows in the response, which may be a refusal that came early. */
static void send_all(int fd, struct slice bytes)
{
    for (ssize_t sent; bytes.size && (sent = send(fd, bytes.data, bytes.size, MSG_NOSIGNAL)) > 0;)
        bytes = slice_after(bytes, (size_t)sent);
}

static void receive_all(int fd, struct buffer *bytes)
{
    for (;;) {
        ssize_t received = recv(fd, buffer_reserve(bytes, READ_SIZE), READ_SIZE, 0);
        if (received > 0)
            bytes->size += (size_t)received;
        else if (received == 0 || errno != EINTR) /* as after Ctrl-Z and `fg` */
            return;
    }
}

struct slice remote_header(const struct remote_response *response, struct slice name)
{
    for (struct slice rest = response->head; rest.size;) {
        struct slice line = slice_cut(&rest, '\n');
        if (slice_equal_nocase(slice_cut(&line, ':'), name))
            return slice_trim(slice_cut(&line, '\r'));
    }
    return (struct slice){};
}

static bool parse(struct remote_response *response)
{
    struct slice all = buffer_slice(&response->bytes);
    const char *head_end = memmem(all.data, all.size, "\r\n\r\n", 4);
    if (!head_end)
        return false;
    response->head = slice_first(all, (size_t)(head_end - all.data) + 4);
    response->body = slice_after(all, response->head.size);

    int64_t status, length;
    struct slice status_line = response->head;
    slice_cut(&status_line, ' ');
    if (!slice_to_number(slice_first(status_line, 3), &status) ||
        !slice_to_number(remote_header(response, SLICE("Content-Length")), &length))
        return false;
    response->status = (int)status;
    return (size_t)length == response->body.size;
}

void remote_add_parameter(struct buffer *target, const char *name, struct slice value)
{
    buffer_printf(target, "%s=", name);
    text_add_percent_encoded(target, value);
    buffer_add_byte(target, '&');
}

int remote_send(const char *socket_path, struct slice target, struct slice body,
                struct error *error)
{
    int fd = open_connection(socket_path, error);
    if (fd < 0)
        return -1;

    struct buffer head = {};
    buffer_printf(&head,
                  "POST %.*s HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
                  "Content-Length: %zu\r\n\r\n",
                  SLICE_ARGS(target), body.size);
    send_all(fd, buffer_slice(&head));
    send_all(fd, body);
    buffer_free(&head);
    return fd;
}

bool remote_receive(int fd, const char *socket_path, struct remote_response *response,
                    struct error *error)
{
    response->bytes.size = 0;
    receive_all(fd, &response->bytes);
    close(fd);
    return parse(response) ||
           error_set(error,
                     "the daemon on %s stopped, or did not answer within %d s; the command may "
                     "have taken effect",
                     socket_path, TIMEOUT_S);
}

bool remote_call(const char *socket_path, struct slice target, struct slice body,
                 struct remote_response *response, struct error *error)
{
    int fd = remote_send(socket_path, target, body, error);
    return fd >= 0 && remote_receive(fd, socket_path, response, error);
}
