/* One server, data node or Sentinel, as one session knows it. A node keeps itself connected and
 * logged in, and is probed every second. */
#pragma once

#include "store/redis/script.h"
#include "store/redis/url.h"

struct redis_session;
struct redis_node;

/* Asks a connected node how it is. The last reply calls redis_node_probed(). */
typedef void redis_probe(struct redis_node *node);

/* From best to worst. */
enum redis_health {
    REDIS_HEALTHY,
    REDIS_DEGRADED, /* may pass by itself, so operations wait for a while */
    REDIS_REFUSED   /* needs an operator */
};

/* Large writes have a share of the connection to themselves, so that they delay nothing else. */
enum redis_lane {
    REDIS_LANE_SMALL,
    REDIS_LANE_LARGE,
    REDIS_LANE_COUNT
};

/* What a data node's last INFO said. */
struct redis_info {
    uint32_t run_hash; /* differs after a restart */
    uint64_t server;   /* differs after a promotion too; 0 if INFO does not say */
    bool is_known;     /* false where INFO is refused */
    bool is_full;
    int64_t replicas;     /* that a write has to reach, under `replicas = auto` */
    int64_t max_replicas; /* since it was last found to lack none */
    /* When it last lost a replica, or became healthy: by our clock, and by its own wall clock. */
    int64_t unconfirmed_ms, unconfirmed_wall_ms;
};

/* For trial.c. */
struct redis_trial {
    enum redis_health health;
    struct error cause;
    void (*on_done)(struct redis_node *node);
};

struct redis_node {
    struct list in_session;
    struct redis_session *session;
    struct endpoint endpoint;
    const struct redis_login *login;
    struct redis_connection connection;

    redis_probe *probe;
    struct timer next_probe; /* runs unless a probe, or the dial before it, is under way */
    int64_t probed_ms;
    int64_t referenced_ms; /* a node that nothing refers to any more is freed */
    bool is_seed;
    bool is_noted;       /* the store knows of this life of the server */
    bool must_reconnect; /* reconnects once the replies that are due have come */

    enum redis_health health;
    struct error last_error; /* the latest thing that went wrong; names the node */
    int64_t unhealthy_since_ms;
    struct redis_info info;
    int64_t confirmed_until_ms;   /* the topology confirms that it is still the primary */
    bool is_confirmation_refused; /* `last_error` says why */
    struct redis_trial trial;
    int64_t trial_holds_until_ms;

    struct list outbox;                 /* calls for the next batch */
    struct list overflow;               /* calls that wait until fewer bytes are in flight */
    size_t in_flight[REDIS_LANE_COUNT]; /* bytes of the calls whose replies are due */
    struct redis_scripts scripts;

    /* For replicas.c. */
    struct list unacknowledged; /* calls that were applied, and that no WAIT has covered yet */
    struct redis_pending wait;
    int64_t wait_replicas;
    int64_t wait_count;           /* how many acknowledged, or -1 after an error */
    struct redis_pending recount; /* linked until the INFO behind that WAIT has its reply */
};

static inline struct redis_node *redis_node_of(struct redis_connection *connection)
{
    return CONTAINER_OF(connection, struct redis_node, connection);
}

/* Takes over `node`, which is the start of a zeroed allocation, and connects. */
void redis_node_start(struct redis_node *node, struct redis_session *session,
                      const struct endpoint *endpoint, const struct redis_login *login,
                      redis_probe *probe);
void redis_node_free(struct redis_node *node);

/* The session's node at `endpoint` that has this probe, or null. Updates `referenced_ms`. */
struct redis_node *redis_node_find(struct redis_session *session, const struct endpoint *endpoint,
                                   redis_probe *probe);

/* Reads an address that `node` has told us. An empty host is the node's own. */
bool redis_node_read_address(const struct redis_node *node, struct slice host, int64_t port,
                             struct endpoint *endpoint);

/* Sets `last_error`, and returns it. The health stays as it is. */
const char *redis_node_set_error(struct redis_node *node, struct slice cause);

/* `cause` is ignored for a healthy node. */
void redis_node_probed(struct redis_node *node, enum redis_health health, struct slice cause);

/* These bring the next probe, or attempt to connect, forward: to REDIS_RETRY_MS and to
 * REDIS_WATCH_MS after the last. */
void redis_node_probe_soon(struct redis_node *node);
void redis_node_watch(struct redis_node *node);

/* Closes a connection that the server has rejected. */
void redis_node_rejected(struct redis_node *node, const redisReply *error);

/* Stops using this connection and makes a new one, which looks the name up again. */
void redis_node_reconnect(struct redis_node *node, struct slice cause);
