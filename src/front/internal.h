/* What a front shares with the protocols that it serves. */
#pragma once

#include "base/timer.h"
#include "front/front.h"

struct front {
    struct loop *loop;
    struct front_group *group;
    struct front_settings settings;
    const struct front_events *events;
    void *owner;

    struct list listeners;
    bool has_slot;             /* in the group, for the next connection */
    struct timer accept_timer; /* runs while accepting is held off */
    int64_t quiet_until_ms;    /* no more warnings about that until then */

    struct list connections;
    int64_t connection_count;
    bool draining;
    struct buffer scratch; /* good until the current event returns */
};

/* A listening socket. The protocol that accepts from it embeds this. */
struct front_listener {
    struct list link;
    struct evconnlistener *socket; /* null once stopped */
};

struct front_connection;

struct front_connection_ops {
    /* Closes it as soon as no request is in progress. */
    void (*drain)(struct front_connection *connection);
    /* Closes it now. */
    void (*shut_down)(struct front_connection *connection);
    /* Whether a whole request on it awaits its response. */
    bool (*is_being_served)(const struct front_connection *connection);
};

/* A client's connection. Its protocol embeds this. */
struct front_connection {
    const struct front_connection_ops *ops;
    struct list link;
    int64_t accepted_ms;
};
