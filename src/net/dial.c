#include "net/dial.h"

#include "base/clock.h"
#include "base/timer.h"
#include "net/resolver.h"
#include "net/tls.h"

#include <errno.h>
#include <netinet/tcp.h>
#include <unistd.h>

enum {
    LOOKUP_WAIT_MS = 1000, /* at most, if there are earlier addresses to fall back on */
    BACKLOG_RETRY_MS = 10
};

enum dial_state {
    DIAL_RESOLVING,
    DIAL_CONNECTING, /* or shaking hands */
    DIAL_BACKLOG_FULL,
    DIAL_CANCELLED
};

struct dial {
    enum dial_state state;
    struct loop *loop;
    struct dial_request request; /* holds references to its TLS context and session */
    int64_t deadline_ms;
    struct timer timer;
    struct task start;

    struct lookup lookup;
    bool lookup_is_running; /* it cannot be cancelled, so the dial may have to outlive it */
    struct resolution resolution;
    size_t tried;

    int fd; /* while connecting */
    struct event connected;
    struct conn *conn; /* while shaking hands */
};

static void try_next_address(struct dial *dial, const char *last_failure);

static void drop_socket(struct dial *dial)
{
    if (dial->fd >= 0) {
        event_del(&dial->connected);
        close(dial->fd);
        dial->fd = -1;
    }
    if (dial->conn)
        conn_close(dial->conn);
    dial->conn = nullptr;
}

void dial_cancel(struct dial *dial)
{
    drop_socket(dial);
    timer_stop(&dial->timer);
    task_cancel(&dial->start);
    SSL_CTX_free(dial->request.tls);
    SSL_SESSION_free(dial->request.session);
    dial->state = DIAL_CANCELLED;
    if (!dial->lookup_is_running)
        free(dial);
}

static void finish(struct dial *dial, const char *failure)
{
    struct dial_request request = dial->request;
    struct conn *conn = dial->conn;
    dial->conn = nullptr;
    dial_cancel(dial);
    request.on_done(request.owner, conn, failure);
}

static void on_handshake_done(void *dial)
{
    finish(dial, nullptr);
}

static void on_handshake_failed(void *owner)
{
    struct dial *dial = owner;
    try_next_address(dial, dial->conn->failure ? dial->conn->failure : "closed by the peer");
}

static size_t on_early_data(void *, struct slice)
{
    return 0;
}

static const struct conn_events handshake_events = {
    .on_data = on_early_data, .on_end = on_handshake_failed, .on_drained = on_handshake_done};

static void on_connected(evutil_socket_t fd, short, void *argument)
{
    struct dial *dial = argument;
    int failure = 0;
    getsockopt(fd, SOL_SOCKET, SO_ERROR, &failure, &(socklen_t){sizeof failure});
    if (failure) {
        try_next_address(dial, strerror(failure));
        return;
    }

    const struct endpoint *endpoint = &dial->lookup.endpoint;
    SSL *ssl = endpoint->tls ? tls_client_new(dial->request.tls, endpoint->name) : nullptr;
    if (ssl && dial->request.session)
        SSL_set_session(ssl, dial->request.session);
    if (ssl && dial->request.offers_h2)
        tls_offer_h2(ssl);
    dial->fd = -1;
    dial->conn = conn_new(dial->loop, fd, ssl);
    if (!ssl) {
        finish(dial, nullptr);
        return;
    }
    conn_attach(dial->conn, &handshake_events, dial);
    /* An address that answers has earned more than its share, however many others there are. */
    if (dial->resolution.count - dial->tried > 1)
        timer_set(&dial->timer, (dial->deadline_ms - clock_ms()) / 2);
}

static bool start_connecting(struct dial *dial, const struct address *address)
{
    dial->fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (dial->fd < 0)
        return false;
    event_assign(&dial->connected, dial->loop->base, dial->fd, EV_WRITE, on_connected, dial);
    if (address->any.sa_family != AF_UNIX)
        setsockopt(dial->fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    if (connect(dial->fd, &address->any, address->size) != 0 && errno != EINPROGRESS)
        return false;
    event_add(&dial->connected, nullptr);
    return true;
}

/* A unix socket with a full backlog refuses at once, and no event says when it has room. */
static void wait_for_backlog(struct dial *dial, int64_t left_ms)
{
    drop_socket(dial);
    dial->state = DIAL_BACKLOG_FULL;
    dial->tried = 0;
    timer_set(&dial->timer, left_ms < BACKLOG_RETRY_MS ? left_ms : BACKLOG_RETRY_MS);
}

static void try_next_address(struct dial *dial, const char *last_failure)
{
    static thread_local size_t turn; /* spreads connections over a name's addresses */
    struct resolution *resolution = &dial->resolution;

    dial->state = DIAL_CONNECTING;
    for (drop_socket(dial); dial->tried < resolution->count; drop_socket(dial)) {
        size_t untried = resolution->count - dial->tried;
        int64_t left_ms = dial->deadline_ms - clock_ms();
        if (left_ms <= 0)
            break;
        struct address *chosen = &resolution->addresses[(dial->tried++ ? 0 : turn++) % untried];
        struct address address = *chosen;
        *chosen = resolution->addresses[untried - 1];
        /* An address that swallows packets must leave time for the others. */
        timer_set(&dial->timer, left_ms / (int64_t)untried);
        if (start_connecting(dial, &address))
            return;
        if (errno == EAGAIN && address.any.sa_family == AF_UNIX) {
            wait_for_backlog(dial, left_ms);
            return;
        }
        last_failure = strerror(errno);
    }
    finish(dial, last_failure ? last_failure : strerror(ETIMEDOUT));
}

static void on_slow_lookup(struct dial *dial)
{
    int64_t left_ms = dial->deadline_ms - clock_ms();
    if (left_ms <= 0)
        finish(dial, "the name look-up timed out");
    else if (resolver_fall_back(&dial->lookup.endpoint, &dial->resolution))
        try_next_address(dial, nullptr);
    else
        timer_set(&dial->timer, left_ms);
}

static void on_timeout(struct timer *timer)
{
    struct dial *dial = CONTAINER_OF(timer, struct dial, timer);
    if (dial->state == DIAL_RESOLVING)
        on_slow_lookup(dial);
    else if (dial->state == DIAL_BACKLOG_FULL)
        try_next_address(dial, "the socket's backlog stayed full");
    else
        try_next_address(dial, strerror(ETIMEDOUT));
}

static void on_resolved(struct job *job)
{
    struct dial *dial = CONTAINER_OF(job, struct dial, lookup.job);
    dial->lookup_is_running = false;
    if (dial->state == DIAL_CANCELLED) {
        free(dial);
    } else if (dial->state == DIAL_RESOLVING) {
        dial->resolution = dial->lookup.resolution;
        try_next_address(dial, dial->resolution.failure);
    }
}

static void on_start(struct task *task)
{
    struct dial *dial = CONTAINER_OF(task, struct dial, start);
    dial->lookup.job.finish = on_resolved;
    dial->lookup_is_running = !resolver_start(dial->loop, &dial->lookup);
    int64_t half_ms = dial->request.timeout_ms / 2;
    if (dial->lookup_is_running)
        timer_set(&dial->timer, half_ms < LOOKUP_WAIT_MS ? half_ms : LOOKUP_WAIT_MS);
    else
        on_resolved(&dial->lookup.job);
}

struct dial *dial_start(struct loop *loop, const struct dial_request *request)
{
    struct dial *dial = memory_zeroed(sizeof *dial);
    dial->loop = loop;
    dial->request = *request;
    dial->lookup.endpoint = *request->endpoint;
    dial->fd = -1;
    if (request->tls)
        SSL_CTX_up_ref(request->tls);
    if (request->session)
        SSL_SESSION_up_ref(request->session);

    dial->deadline_ms = clock_ms() + request->timeout_ms;
    timer_init(&dial->timer, loop, on_timeout);
    dial->start.run = on_start;
    loop_defer(loop, &dial->start);
    return dial;
}
