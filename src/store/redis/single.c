/* One server. A hosted one fails over by moving its name, while our connection stays on the old
 * primary, which need not even know. So the name is looked up again after every probe. */
#include "base/clock.h"
#include "net/resolver.h"
#include "store/redis/primary.h"
#include "store/redis/replicas.h"
#include "store/redis/session.h"

enum {
    /* A replica that has left may have been promoted. This is the time for the name to follow. */
    NAME_MOVES_WITHIN_MS = 10000
};

/* A look-up cannot be cancelled, so it may outlive the session. */
struct name_check {
    struct lookup lookup;
    struct redis_node *node; /* null once the session has ended */
};

static bool has_moved(const struct resolution *resolution, const struct conn *conn)
{
    struct address peer = {.size = sizeof peer.local};
    if (!resolution->count || getpeername(conn->fd, &peer.any, &peer.size) != 0)
        return false;
    for (size_t i = 0; i < resolution->count; i++) {
        const struct address *address = &resolution->addresses[i];
        if (address->size == peer.size && memcmp(&address->any, &peer.any, peer.size) == 0)
            return false;
    }
    return true;
}

static void on_looked_up(struct job *job)
{
    struct name_check *check = CONTAINER_OF(job, struct name_check, lookup.job);
    struct redis_node *node = check->node;
    if (node) {
        node->session->topology_state = nullptr;
        if (node->connection.conn && has_moved(&check->lookup.resolution, node->connection.conn))
            redis_node_reconnect(node, SLICE("the name has moved to another address"));
    }
    free(check);
}

static void on_probed(struct redis_node *node)
{
    struct redis_session *session = node->session;
    struct address literal;
    bool has_name = !address_from_endpoint(&literal, &node->endpoint);
    if (!has_name || node->info.replicas >= node->info.max_replicas ||
        clock_ms() - node->info.unconfirmed_ms > NAME_MOVES_WITHIN_MS)
        redis_replicas_confirm_complete(node);
    if (session->topology_state || !has_name)
        return;

    struct name_check *check = memory_zeroed(sizeof *check);
    check->node = node;
    check->lookup.endpoint = node->endpoint;
    check->lookup.job.finish = on_looked_up;
    session->topology_state = check;
    if (resolver_start(session->loop, &check->lookup))
        on_looked_up(&check->lookup.job);
}

static void start(struct redis_session *session)
{
    redis_map_set_all(&session->map, redis_primary_at(session, session->store->url.seeds.items));
}

static void stop(struct redis_session *session)
{
    struct name_check *check = session->topology_state;
    if (check)
        check->node = nullptr;
}

static void refresh(struct redis_session *session)
{
    redis_node_probe_soon(redis_map_owner(&session->map, 0));
}

const struct redis_topology redis_single = {start, stop, on_probed, refresh};
