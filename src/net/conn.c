#include "net/conn.h"

#include "net/transport.h"

#include <linux/sockios.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    /* A paused connection reads on up to here, so that a short pause costs no system call. */
    PAUSED_INPUT_LIMIT = 16 * 1024,
    KEEP_ALIVE_IDLE_S = 15,
    DIRECT_WRITE_SIZE = 16 * 1024,
    /* Back-pressure keeps output below this. Only a whole body goes beyond, and that is counted. */
    UNCOUNTED_OUTPUT = 4 * CONN_HIGH_WATER
};

/* Fires the read event after the next poll, for input that TLS holds and epoll cannot see. */
static void read_again_soon(struct conn *conn)
{
    if (conn->ssl && conn->reading && SSL_has_pending(conn->ssl))
        event_add(&conn->readable, &(struct timeval){});
}

static void update_reading(struct conn *conn)
{
    bool full = conn->paused && conn->input.size >= PAUSED_INPUT_LIMIT;
    bool wanted = !conn->peer_finished && !full;
    if (wanted == conn->reading)
        return;
    conn->reading = wanted;
    if (wanted) {
        event_add(&conn->readable, nullptr);
        read_again_soon(conn);
    } else {
        event_del(&conn->readable);
    }
}

static void wait_for_room(struct conn *conn)
{
    conn->blocked = true;
    event_add(&conn->writable, nullptr);
}

static void count_output(struct conn *conn)
{
    budget_set(&conn->hold, conn->output.size > UNCOUNTED_OUTPUT ? conn->output.size : 0);
}

static void discard_output(struct conn *conn)
{
    buffer_free(&conn->output);
    conn->output_offset = 0;
    count_output(conn);
}

/* Sends the backlog and then `extra`, and returns the part of `extra` that has not left. */
static struct slice send_backlog(struct conn *conn, struct slice extra)
{
    struct slice backlog = slice_after(buffer_slice(&conn->output), conn->output_offset);
    size_t sent = transport_send(conn, backlog, extra);
    if (sent < backlog.size + extra.size && !conn->failure)
        wait_for_room(conn);
    if (sent >= backlog.size) {
        discard_output(conn);
        conn->drain_unreported = true;
        return slice_after(extra, sent - backlog.size);
    }
    conn->output_offset += sent;
    if (conn->output_offset > conn_backlog(conn)) {
        buffer_drop(&conn->output, conn->output_offset);
        conn->output_offset = 0;
    }
    return extra;
}

static bool can_send(const struct conn *conn)
{
    return !conn->blocked && !conn->handshaking && !conn->failure;
}

static void flush(struct conn *conn)
{
    if (can_send(conn) && conn_backlog(conn))
        send_backlog(conn, (struct slice){});
    if (conn->failure)
        discard_output(conn);
    count_output(conn);
    if (conn->finish_wanted && can_send(conn) && !conn_backlog(conn)) {
        conn->finish_wanted = false;
        transport_send_close_notify(conn);
        shutdown(conn->fd, SHUT_WR);
    }
}

static void offer_input(struct conn *conn)
{
    conn->input_unoffered = false;
    if (!conn->input.size)
        return;
    buffer_drop(&conn->input, conn->events->on_data(conn->owner, buffer_slice(&conn->input)));
    if (!conn->input.size)
        buffer_free(&conn->input);
    else if (conn->input.capacity > 2 * conn->input.size + PAUSED_INPUT_LIMIT)
        buffer_shrink(&conn->input);
}

/* Makes the callbacks that are due. Any of them may close the connection. */
static void notify(struct conn *conn)
{
    if (!conn->closed && conn->failure && !conn->failure_reported && conn->events->on_broken) {
        conn->failure_reported = true;
        conn->events->on_broken(conn->owner);
    }
    if (!conn->closed && conn->drain_unreported) {
        conn->drain_unreported = false;
        if (!conn->failure && !conn_backlog(conn) && conn->events->on_drained)
            conn->events->on_drained(conn->owner);
    }
    if (!conn->closed && !conn->paused && conn->input_unoffered)
        offer_input(conn);
    if (!conn->closed && !conn->paused && !conn->input_unoffered && conn->peer_finished &&
        !conn->end_reported) {
        conn->end_reported = true;
        conn->events->on_end(conn->owner);
    }
    if (!conn->closed)
        update_reading(conn);
}

static void continue_handshake(struct conn *conn)
{
    enum handshake_step step = transport_handshake(conn);
    if (step == HANDSHAKE_NEEDS_ROOM)
        wait_for_room(conn);
    if (step != HANDSHAKE_OVER)
        return;
    conn->handshaking = false;
    conn->drain_unreported = true;
    read_again_soon(conn);
    loop_defer(conn->loop, &conn->task);
}

static void on_task(struct task *task)
{
    struct conn *conn = CONTAINER_OF(task, struct conn, task);
    if (conn->closed) {
        buffer_free(&conn->input);
        free(conn);
        return;
    }
    if (conn->handshaking && !conn->blocked)
        continue_handshake(conn);
    flush(conn);
    notify(conn);
}

static void on_readable(evutil_socket_t, short what, void *argument)
{
    struct conn *conn = argument;
    /* A timeout of zero takes even a persistent event out of the loop. */
    if (what & EV_TIMEOUT)
        event_add(&conn->readable, nullptr);
    if (conn->handshaking) {
        continue_handshake(conn);
        return;
    }

    char *scratch = conn->loop->scratch;
    size_t most = conn->paused ? PAUSED_INPUT_LIMIT : LOOP_SCRATCH_SIZE;
    struct slice received = {scratch, transport_receive(conn, scratch, most)};
    if (received.size == most)
        read_again_soon(conn);

    if (received.size && !conn->input.size && !conn->paused) {
        conn->input_unoffered = false;
        received = slice_after(received, conn->events->on_data(conn->owner, received));
    } else if (received.size) {
        conn->input_unoffered = true;
    }
    buffer_add(&conn->input, received);
    notify(conn);
}

static void on_writable(evutil_socket_t, short, void *argument)
{
    struct conn *conn = argument;
    conn->blocked = false;
    loop_defer(conn->loop, &conn->task);
}

struct conn *conn_new(struct loop *loop, int fd, SSL *ssl)
{
    struct conn *conn = memory_zeroed(sizeof *conn);
    conn->loop = loop;
    conn->fd = fd;
    conn->ssl = ssl;
    conn->task.run = on_task;
    event_assign(&conn->readable, loop->base, fd, EV_READ | EV_PERSIST, on_readable, conn);
    event_assign(&conn->writable, loop->base, fd, EV_WRITE, on_writable, conn);
    update_reading(conn);
    if (ssl) {
        memory_check(SSL_set_fd(ssl, fd) ? ssl : nullptr);
        conn->handshaking = true;
        loop_defer(loop, &conn->task);
    }
    return conn;
}

void conn_attach(struct conn *conn, const struct conn_events *events, void *owner)
{
    conn->events = events;
    conn->owner = owner;
    conn->end_reported = conn->failure_reported = false;
    if (conn->peer_finished || conn->failure)
        loop_defer(conn->loop, &conn->task);
}

struct buffer *conn_output(struct conn *conn)
{
    loop_defer(conn->loop, &conn->task);
    return &conn->output;
}

void conn_write(struct conn *conn, struct slice bytes)
{
    struct buffer *output = conn_output(conn);
    if (bytes.size >= DIRECT_WRITE_SIZE && can_send(conn))
        bytes = send_backlog(conn, bytes);
    if (!conn->failure)
        buffer_add(output, bytes);
    count_output(conn);
}

void conn_pause(struct conn *conn)
{
    conn->paused = true;
}

void conn_resume(struct conn *conn)
{
    conn->paused = false;
    conn->input_unoffered = true;
    loop_defer(conn->loop, &conn->task);
}

void conn_finish(struct conn *conn)
{
    conn->finish_wanted = true;
    loop_defer(conn->loop, &conn->task);
}

static int poll_now(const struct conn *conn, short events)
{
    struct pollfd watched = {conn->fd, events, 0};
    return poll(&watched, 1, 0) > 0 ? watched.revents : 0;
}

bool conn_is_quiet(struct conn *conn)
{
    return !conn->peer_finished && !conn->failure && !conn->input.size && !poll_now(conn, POLLIN);
}

bool conn_was_closed(struct conn *conn)
{
    return conn->peer_finished || conn->failure || poll_now(conn, POLLRDHUP);
}

bool conn_was_reset(struct conn *conn)
{
    return conn->failure || poll_now(conn, 0) & (POLLERR | POLLHUP);
}

void conn_keep_alive(struct conn *conn)
{
    if (conn->keeps_alive)
        return;
    conn->keeps_alive = true;
    setsockopt(conn->fd, IPPROTO_TCP, TCP_KEEPIDLE, &(int){KEEP_ALIVE_IDLE_S}, sizeof(int));
    setsockopt(conn->fd, SOL_SOCKET, SO_KEEPALIVE, &(int){1}, sizeof(int));
}

bool conn_has_unsent(const struct conn *conn)
{
    int in_kernel = 0;
    return conn_backlog(conn) || (ioctl(conn->fd, SIOCOUTQNSD, &in_kernel) == 0 && in_kernel);
}

uint64_t conn_progress(const struct conn *conn)
{
    int in_kernel = 0;
    ioctl(conn->fd, SIOCOUTQ, &in_kernel);
    return conn->bytes_sent - (uint64_t)in_kernel;
}

int conn_detach(struct conn *conn)
{
    transport_send_close_notify(conn);
    event_del(&conn->readable);
    event_del(&conn->writable);
    SSL_free(conn->ssl);
    conn->ssl = nullptr;
    discard_output(conn);
    if (conn->on_detach)
        conn->on_detach();
    /* A callback may be on the stack, so the memory goes later. */
    conn->closed = true;
    loop_defer(conn->loop, &conn->task);
    return conn->fd;
}

void conn_close(struct conn *conn)
{
    close(conn_detach(conn));
}

void conn_reset(struct conn *conn)
{
    /* Unlike a zero linger time, this acts before any shutdown() can send a FIN. */
    (void)connect(conn->fd, &(struct sockaddr){.sa_family = AF_UNSPEC}, sizeof(struct sockaddr));
    conn->failure = "aborted";
}

void conn_abort(struct conn *conn)
{
    conn_reset(conn);
    conn_close(conn);
}
