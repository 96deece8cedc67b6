#include "front/admission.h"

#include "base/clock.h"
#include "base/log.h"
#include "base/metrics.h"

#include <event2/listener.h>
#include <stdatomic.h>

enum {
    YIELD_MS = 1,
    FULL_MS = 10,
    GRACE_MS = 50, /* for a new connection to send its request, before it must make way */
    FAILED_MS = 100,
    WARNING_INTERVAL_MS = 60 * 1000
};

static void set_accepting(struct front *front, bool accepting)
{
    LIST_EACH(link, &front->listeners) {
        struct evconnlistener *socket = CONTAINER_OF(link, struct front_listener, link)->socket;
        if (socket)
            accepting ? evconnlistener_enable(socket) : evconnlistener_disable(socket);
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

static bool take_slot(struct front *front)
{
    int64_t taken = front->group->slots;
    while (taken < front->settings.max_connections)
        if (atomic_compare_exchange_weak(&front->group->slots, &taken, taken + 1))
            return true;
    return false;
}

/* Taken before the accept, or every front could let one more in once the last slot had gone. */
static bool reserve_slot(struct front *front)
{
    if (!front->has_slot)
        front->has_slot = take_slot(front);
    return front->has_slot;
}

static bool make_way(struct front *front)
{
    LIST_EACH(link, &front->connections) {
        struct front_connection *connection = CONTAINER_OF(link, struct front_connection, link);
        if (clock_ms() - connection->accepted_ms < GRACE_MS)
            break;
        if (!connection->ops->is_being_served(connection)) {
            connection->ops->shut_down(connection);
            return true;
        }
    }
    return false;
}

static bool hold_off_if_full(struct front *front)
{
    const struct front_group *group = front->group;
    if (reserve_slot(front) ||
        (front->settings.makes_way && make_way(front) && reserve_slot(front)))
        return false;
    if (group->connections + group->abandoned >= front->settings.max_connections &&
        !front->settings.makes_way && may_warn(front))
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
    return front->connection_count > share + share / 8 + 2;
}

static void accept_if_room(struct front *front)
{
    timer_clear(&front->accept_timer);
    if (!hold_off_if_full(front))
        set_accepting(front, true);
}

static void on_accept_timer(struct timer *timer)
{
    accept_if_room(CONTAINER_OF(timer, struct front, accept_timer));
}

void admission_init(struct front *front)
{
    list_init(&front->listeners);
    list_init(&front->connections);
    timer_init(&front->accept_timer, front->loop, on_accept_timer);
}

void admission_add_listener(struct front *front, struct front_listener *listener)
{
    list_append(&front->listeners, &listener->link);
    accept_if_room(front);
}

void admission_back_off(struct front *front, int error)
{
    if (may_warn(front))
        log_error("cannot accept a connection: %s; new connections wait", strerror(error));
    hold_off(front, FAILED_MS);
}

void admission_add(struct front *front, struct front_connection *connection)
{
    list_append(&front->connections, &connection->link);
    connection->accepted_ms = clock_ms();
    front->connection_count++;
    front->group->connections++;
    metric_add(METRIC_CLIENT_CONNECTIONS, 1);

    front->has_slot = false;
    if (!hold_off_if_full(front) && has_more_than_its_share(front))
        hold_off(front, YIELD_MS);
}

void admission_remove(struct front *front, struct front_connection *connection)
{
    list_remove(&connection->link);
    front->connection_count--;
    front->group->connections--;
    front->group->slots--;
    metric_add(METRIC_CLIENT_CONNECTIONS, -1);

    if (timer_running(&front->accept_timer))
        accept_if_room(front);
    if (front->draining && !front->connection_count && front->events->on_drained)
        front->events->on_drained(front->owner);
}

bool admission_add_stream(struct front *front)
{
    if (take_slot(front))
        return true;
    if (may_warn(front))
        log_warn("max_connections (%lld) is reached; further HTTP/2 streams are refused",
                 (long long)front->settings.max_connections);
    return false;
}

void admission_remove_stream(struct front *front)
{
    front->group->slots--;
}
