#include "front/admission.h"
#include "front/h1/accept.h"

#include <netinet/in.h>
#include <netinet/tcp.h>

struct front *front_new(struct loop *loop, struct front_group *group,
                        const struct front_settings *settings, const struct front_events *events,
                        void *owner)
{
    struct front *front = memory_zeroed(sizeof *front);
    front->loop = loop;
    front->group = group;
    front->events = events;
    front->owner = owner;
    admission_init(front);
    front_configure(front, settings);
    return front;
}

void front_configure(struct front *front, const struct front_settings *settings)
{
    /* Listeners outlast a reload, so one that drops the certificate leaves the old in use. */
    SSL_CTX *tls = front->settings.tls;
    if (settings->tls) {
        SSL_CTX_up_ref(settings->tls);
        SSL_CTX_free(tls);
        tls = settings->tls;
    }
    front->settings = *settings;
    front->settings.tls = tls;
}

void front_listen(struct front *front, int fd, bool tls)
{
    setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)); /* connections inherit it */
    evutil_make_socket_nonblocking(fd);
    h1_listen(front, fd, tls);
}

static void stop_listening(struct front *front)
{
    timer_stop(&front->accept_timer);
    h1_stop_listening(front);
}

void front_drain(struct front *front)
{
    stop_listening(front);
    LIST_EACH(link, &front->connections) {
        struct front_connection *connection = CONTAINER_OF(link, struct front_connection, link);
        connection->ops->drain(connection);
    }
    front->draining = true;
    if (!front->connection_count && front->events->on_drained)
        front->events->on_drained(front->owner);
}

void front_free(struct front *front)
{
    front->draining = false;
    stop_listening(front);
    LIST_EACH(link, &front->connections) {
        struct front_connection *connection = CONTAINER_OF(link, struct front_connection, link);
        connection->ops->shut_down(connection);
    }
    h1_free_listeners(front);
    SSL_CTX_free(front->settings.tls);
    buffer_free(&front->scratch);
    free(front);
}
