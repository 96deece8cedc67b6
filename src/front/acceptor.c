/* Accepting connections, and holding off when there are too many. Those not accepted wait in the
 * kernel's queue. */
#include "base/clock.h"
#include "base/log.h"
#include "front/internal.h"

#include <errno.h>
#include <event2/listener.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <stdatomic.h>

enum {
    TURN_MS = 1,
    FULL_MS = 10,
    FAILED_MS = 100,
    WARNING_INTERVAL_MS = 60 * 1000
};

struct acceptor {
    struct front *front;
    struct list link;
    struct acceptor *next_on_thread;
    struct evhttp *server;
    struct evhttp_bound_socket *bound; /* NULL once stopped */
    bool tls;
};

/* evhttp takes the listener's argument for itself, so an error must find its acceptor here. */
static _Thread_local struct acceptor *thread_acceptors;

static void set_accepting(struct front *front, bool accepting)
{
    LIST_EACH(link, &front->acceptors) {
        struct acceptor *acceptor = CONTAINER_OF(link, struct acceptor, link);
        if (!acceptor->bound)
            continue;
        struct evconnlistener *listener = evhttp_bound_socket_get_listener(acceptor->bound);
        accepting ? evconnlistener_enable(listener) : evconnlistener_disable(listener);
    }
}

static void hold_off(struct front *front, int64_t delay_ms)
{
    set_accepting(front, false);
    timer_set(&front->accept_timer, delay_ms);
}

static bool may_warn(struct front *front)
{
    if (clock_ms() < front->quiet_until_ms)
        return false;
    front->quiet_until_ms = clock_ms() + WARNING_INTERVAL_MS;
    return true;
}

/* Taken before the accept, or every front could let one more in once the last place had gone. */
static bool take_place(struct front *front)
{
    int64_t taken = front->group->places;
    while (!front->has_place && taken < front->settings.max_connections)
        front->has_place = atomic_compare_exchange_weak(&front->group->places, &taken, taken + 1);
    return front->has_place;
}

static bool hold_off_if_full(struct front *front)
{
    if (take_place(front))
        return false;
    if (front->group->connections >= front->settings.max_connections && may_warn(front))
        log_warn("max_connections (%lld) is reached; new connections wait until others close",
                 (long long)front->settings.max_connections);
    hold_off(front, FULL_MS);
    return true;
}

/* Whichever worker wakes first would otherwise take a whole burst of lasting connections. */
static bool has_more_than_its_share(const struct front *front)
{
    if (front->group->fronts < 2)
        return false;
    int64_t share = front->group->connections / front->group->fronts;
    return front->client_count > share + share / 8 + 2;
}

void acceptors_reconsider(struct front *front)
{
    timer_clear(&front->accept_timer);
    if (!hold_off_if_full(front))
        set_accepting(front, true);
}

static struct bufferevent *on_accept(struct event_base *base, void *argument)
{
    (void)base;
    struct acceptor *acceptor = argument;
    struct front *front = acceptor->front;
    struct bufferevent *pipe = connection_new(front, acceptor->tls);
    front->has_place = false;
    if (hold_off_if_full(front))
        return pipe;
    if (has_more_than_its_share(front))
        hold_off(front, TURN_MS);
    return pipe;
}

static void on_accept_failed(struct evconnlistener *listener, void *server)
{
    (void)listener;
    const char *reason = strerror(errno);
    struct acceptor *acceptor = thread_acceptors;
    while (acceptor->server != server)
        acceptor = acceptor->next_on_thread;
    if (may_warn(acceptor->front))
        log_error("cannot accept a connection: %s; new connections wait", reason);
    hold_off(acceptor->front, FAILED_MS);
}

void front_listen(struct front *front, int fd, bool tls)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); /* connections inherit it */
    evutil_make_socket_nonblocking(fd);
    struct evconnlistener *listener = memory_check(
        evconnlistener_new(front->loop->base, NULL, NULL, LEV_OPT_CLOSE_ON_EXEC, 0, fd));
    evconnlistener_set_error_cb(listener, on_accept_failed);

    struct acceptor *acceptor = memory_zeroed(sizeof *acceptor);
    acceptor->front = front;
    acceptor->tls = tls;
    acceptor->server = codec_server_new(front->loop->base, on_accept, acceptor);
    acceptor->bound = memory_check(evhttp_bind_listener(acceptor->server, listener));
    acceptor->next_on_thread = thread_acceptors;
    thread_acceptors = acceptor;
    list_append(&front->acceptors, &acceptor->link);
    acceptors_reconsider(front);
}

void acceptors_stop(struct front *front)
{
    timer_stop(&front->accept_timer);
    LIST_EACH(link, &front->acceptors) {
        struct acceptor *acceptor = CONTAINER_OF(link, struct acceptor, link);
        if (acceptor->bound)
            evhttp_del_accept_socket(acceptor->server, acceptor->bound);
        acceptor->bound = NULL;
    }
}

void acceptors_free(struct front *front)
{
    for (struct acceptor **place = &thread_acceptors; *place;) {
        struct acceptor *acceptor = *place;
        if (acceptor->front != front) {
            place = &acceptor->next_on_thread;
            continue;
        }
        *place = acceptor->next_on_thread;
        evhttp_free(acceptor->server);
        free(acceptor);
    }
}
