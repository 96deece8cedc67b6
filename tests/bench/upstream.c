/* `upstream PORT FILE` reads each POST to its end, counts it, and answers with the file's bytes.
 * `GET /me` is answered with a user, and any other GET with the count. A peer that speaks HTTP/2
 * is served gRPC. */
#include "base/memory.h"
#include "grpc_service.h"
#include "message.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <unistd.h>

struct peer {
    int fd;
    uint32_t awaited;
    struct slice unsent;
    struct message request;
    bool has_spoken;
    nghttp2_session *session; /* null for HTTP/1.1 */
};

static int poller;
static struct buffer answer;
static struct grpc_service grpc;
static size_t executions;

static void peer_await(struct peer *peer, uint32_t events)
{
    if (events != peer->awaited)
        epoll_ctl(poller, peer->awaited ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, peer->fd,
                  &(struct epoll_event){events, {.ptr = peer}});
    peer->awaited = events;
}

static bool peer_write(struct peer *peer)
{
    ssize_t sent = send(peer->fd, peer->unsent.data, peer->unsent.size, MSG_NOSIGNAL);
    if (sent < 0 && errno != EAGAIN)
        return false;
    peer->unsent = slice_after(peer->unsent, sent < 0 ? 0 : (size_t)sent);
    peer_await(peer, peer->unsent.size ? EPOLLOUT : EPOLLIN);
    return true;
}

static void peer_detect_http2(struct peer *peer)
{
    char start[3];
    peer->has_spoken = true;
    if (recv(peer->fd, start, sizeof start, MSG_PEEK) != sizeof start ||
        memcmp(start, NGHTTP2_CLIENT_MAGIC, sizeof start) != 0)
        return;
    grpc.answer = h2_parse(buffer_slice(&answer));
    peer->session = grpc_service_accept(&grpc);
}

static bool peer_read(struct peer *peer)
{
    if (!peer->has_spoken)
        peer_detect_http2(peer);
    if (peer->session)
        return h2_read(peer->session, peer->fd) && h2_write(peer->session, peer->fd);

    enum message_state state = message_read(&peer->request, peer->fd);
    if (state != MESSAGE_WHOLE)
        return state == MESSAGE_PARTIAL;
    if (strncmp(peer->request.head, "GET /me ", strlen("GET /me ")) == 0) {
        peer->unsent = SLICE("HTTP/1.1 200 OK\r\nContent-Type: application/json\r\n"
                             "Content-Length: 9\r\n\r\n{\"id\":42}");
        return peer_write(peer);
    }
    if (peer->request.head[0] == 'G') {
        dprintf(peer->fd, "HTTP/1.0 200 OK\r\n\r\n%zu", executions + grpc.calls);
        return false;
    }
    executions++;
    peer->unsent = buffer_slice(&answer);
    return peer_write(peer);
}

static void accept_peers(int listener)
{
    for (int fd; (fd = accept4(listener, nullptr, nullptr, SOCK_NONBLOCK)) >= 0;) {
        struct peer *peer = memory_zeroed(sizeof *peer);
        peer->fd = fd;
        peer_await(peer, EPOLLIN);
    }
}

static int listen_on(uint16_t port)
{
    struct sockaddr_in address = {
        .sin_family = AF_INET, .sin_port = htons(port), .sin_addr = {htonl(INADDR_LOOPBACK)}};
    int fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0), on = 1;
    setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &on, sizeof on);
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &on, sizeof on);
    require(bind(fd, (struct sockaddr *)&address, sizeof address) == 0, "bind");
    require(listen(fd, SOMAXCONN) == 0, "listen");
    return fd;
}

int main(int argc, char **argv)
{
    require(argc == 3, "usage: upstream PORT FILE");
    answer = message_load(argv[2]);
    int listener = listen_on((uint16_t)strtoul(argv[1], nullptr, 10));
    poller = epoll_create1(0);
    epoll_ctl(poller, EPOLL_CTL_ADD, listener, &(struct epoll_event){.events = EPOLLIN});

    for (struct epoll_event events[128];;) {
        int count = epoll_wait(poller, events, COUNT_OF(events), -1);
        for (int i = 0; i < count; i++) {
            struct peer *peer = events[i].data.ptr;
            if (!peer) {
                accept_peers(listener);
            } else if (!(peer->unsent.size ? peer_write(peer) : peer_read(peer))) {
                close(peer->fd);
                nghttp2_session_del(peer->session);
                free(peer);
            }
        }
    }
}
