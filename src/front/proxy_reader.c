#include "front/proxy_reader.h"

#include "base/clock.h"
#include "base/log.h"
#include "net/proxy_header.h"

#include <errno.h>
#include <stdatomic.h>
#include <sys/socket.h>

enum {
    WARNING_INTERVAL_MS = 10 * 1000
};

struct proxy_reader {
    struct front *front;
    struct peer *peer;
    void (*on_done)(void *owner, bool has_header);
    void *owner;
    struct event readable;
    struct buffer received;
};

static void log_refusal(struct front *front, const struct peer *peer, const char *cause)
{
    _Atomic int64_t *quiet_until_ms = &front->group->proxy_quiet_until_ms;
    int64_t now_ms = clock_ms(), seen_ms = *quiet_until_ms;
    bool warns = seen_ms <= now_ms && atomic_compare_exchange_strong(quiet_until_ms, &seen_ms,
                                                                     now_ms + WARNING_INTERVAL_MS);
    log_at(warns ? LOG_LEVEL_WARN : LOG_LEVEL_DEBUG,
           "proxy_protocol: closed the connection from %s: %s", peer->address, cause);
}

/* `cause` is null if it is not worth a line. */
static void fail(struct proxy_reader *reader, const char *cause)
{
    if (cause)
        log_refusal(reader->front, reader->peer, cause);
    reader->on_done(reader->owner, false);
}

static void on_readable(evutil_socket_t fd, short, void *argument)
{
    struct proxy_reader *reader = argument;
    struct buffer *received = &reader->received;
    char *scratch = reader->front->loop->scratch;
    size_t taken = received->size;
    ssize_t count = recv(fd, scratch, PROXY_HEADER_MAX_SIZE - taken, MSG_PEEK);
    if (count < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (count <= 0) {
        /* A close without a word is how balancers check a port. */
        fail(reader, taken ? "it ended within its PROXY header" : nullptr);
        return;
    }

    buffer_add(received, (struct slice){scratch, (size_t)count});
    struct proxy_header header = proxy_header_parse(buffer_slice(received));
    if (header.fault) {
        fail(reader, header.fault);
        return;
    }
    size_t wanted = header.size ? header.size - taken : (size_t)count;
    if (recv(fd, scratch, wanted, 0) != (ssize_t)wanted) {
        fail(reader, nullptr); /* it was reset just now */
        return;
    }
    reader->peer->is_unnamed = !header.has_source;
    if (header.has_source)
        peer_set_ip(reader->peer, header.source);
    if (header.size)
        reader->on_done(reader->owner, true);
}

struct proxy_reader *proxy_reader_new(struct front *front, int fd, struct peer *peer,
                                      void (*on_done)(void *owner, bool has_header), void *owner)
{
    struct proxy_reader *reader = memory_alloc(sizeof *reader);
    *reader =
        (struct proxy_reader){.front = front, .peer = peer, .on_done = on_done, .owner = owner};
    event_assign(&reader->readable, front->loop->base, fd, EV_READ | EV_PERSIST, on_readable,
                 reader);
    return reader;
}

void proxy_reader_start(struct proxy_reader *reader)
{
    if (cidrs_contain(&reader->front->settings.balancers, &reader->peer->ip))
        event_add(&reader->readable, nullptr);
    else
        fail(reader, "it is not in trusted_proxies");
}

void proxy_reader_time_out(struct proxy_reader *reader)
{
    fail(reader,
         reader->front->draining ? nullptr : "it sent no whole PROXY header within header_timeout");
}

int proxy_reader_free(struct proxy_reader *reader)
{
    int fd = event_get_fd(&reader->readable);
    event_del(&reader->readable);
    buffer_free(&reader->received);
    free(reader);
    return fd;
}
