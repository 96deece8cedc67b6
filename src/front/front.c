#include "front/internal.h"

static void on_accept_timer(struct timer *timer)
{
    acceptors_reconsider(CONTAINER_OF(timer, struct front, accept_timer));
}

struct front *front_new(struct loop *loop, struct front_group *group,
                        const struct front_settings *settings, const struct front_events *events,
                        void *owner)
{
    struct front *front = memory_zeroed(sizeof *front);
    front->loop = loop;
    front->group = group;
    front->events = events;
    front->owner = owner;
    list_init(&front->acceptors);
    list_init(&front->clients);
    timer_init(&front->accept_timer, loop, on_accept_timer);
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

void front_drain(struct front *front)
{
    acceptors_stop(front);
    LIST_EACH(link, &front->clients)
        connection_drain(CONTAINER_OF(link, struct client, link));
    front->draining = true;
    if (!front->client_count && front->events->on_drained)
        front->events->on_drained(front->owner);
}

void front_free(struct front *front)
{
    front->draining = false;
    acceptors_stop(front);
    LIST_EACH(link, &front->clients)
        connection_close(CONTAINER_OF(link, struct client, link), "the daemon is stopping");
    acceptors_free(front);
    SSL_CTX_free(front->settings.tls);
    buffer_free(&front->stand_in);
    free(front);
}
