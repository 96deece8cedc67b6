/* Redis Cluster. The slot map comes from each node in turn; MOVED and ASK are in outcome.c. */
#include "base/clock.h"
#include "store/redis/call.h"
#include "store/redis/primary.h"
#include "store/redis/replicas.h"

enum {
    MAP_LIFETIME_MS = 2000,
    CONFIRMATION_MS = 2000
};

struct cluster {
    int64_t polled_ms;
};

static void on_slots(struct redis_connection *connection, const redisReply *reply)
{
    struct redis_node *node = redis_node_of(connection);
    struct redis_session *session = node->session;
    struct redis_range *ranges = memory_alloc(reply->elements * sizeof *ranges);
    size_t count = 0;
    for (size_t i = 0; i < reply->elements; i++) {
        const redisReply *range = redis_item(reply, i), *primary = redis_item(range, 2);
        int64_t first = redis_number(redis_item(range, 0));
        int64_t last = redis_number(redis_item(range, 1));
        struct endpoint endpoint;
        if (first >= 0 && first <= last && last < REDIS_SLOTS &&
            redis_node_read_address(node, redis_text(redis_item(primary, 0)),
                                    redis_number(redis_item(primary, 1)), &endpoint))
            ranges[count++] =
                (struct redis_range){first, last, redis_primary_at(session, &endpoint)};
    }
    if (count) {
        session->map_error.text[0] = '\0';
        redis_map_set(&session->map, ranges, count);
        redis_calls_wake(session);
    } else {
        error_set(&session->map_error, "%s", redis_node_set_error(node, redis_error_text(reply)));
    }
    free(ranges);
}

/* A node that is cut off from the majority would hand out the map of before the failover. */
static void on_state(struct redis_connection *connection, const redisReply *reply)
{
    struct redis_node *node = redis_node_of(connection);
    if (slice_equal(redis_field(redis_text(reply), "cluster_state"), SLICE("ok"))) {
        redis_connection_send(connection, on_slots, "CLUSTER SLOTS");
        return;
    }
    struct slice cause = redis_is(reply, REDIS_REPLY_STRING)
                             ? SLICE("CLUSTERDOWN The cluster is down")
                             : redis_error_text(reply);
    error_set(&node->session->map_error, "%s", redis_node_set_error(node, cause));
}

static void request_map(struct redis_session *session, int64_t unless_within_ms)
{
    struct cluster *cluster = session->topology_state;
    if (cluster->polled_ms && clock_ms() - cluster->polled_ms < unless_within_ms)
        return;
    LIST_EACH(link, &session->nodes) {
        struct redis_node *node = CONTAINER_OF(link, struct redis_node, in_session);
        if (!node->connection.conn || node->health == REDIS_REFUSED) {
            if (!session->map.count)
                redis_node_probe_soon(node);
            continue;
        }
        cluster->polled_ms = clock_ms();
        redis_connection_send(&node->connection, on_state, "CLUSTER INFO");
        /* Next time it is another's turn. */
        list_remove(link);
        list_append(&session->nodes, link);
        return;
    }
}

/* A line of CLUSTER NODES. */
struct member {
    struct slice id, flags, primary_id;
    int64_t pong_wall_ms;
    bool is_connected, has_slots;
};

static struct member take_member(struct slice *lines)
{
    struct slice line = slice_cut(lines, '\n');
    struct member member = {.id = slice_cut(&line, ' ')};
    slice_cut(&line, ' '); /* its address */
    member.flags = slice_cut(&line, ' ');
    member.primary_id = slice_cut(&line, ' ');
    slice_cut(&line, ' '); /* when it was pinged */
    slice_to_number(slice_cut(&line, ' '), &member.pong_wall_ms);
    slice_cut(&line, ' '); /* its epoch */
    member.is_connected = slice_equal(slice_cut(&line, ' '), SLICE("connected"));
    member.has_slots = line.size && line.data[0] != '[';
    return member;
}

static bool has_flag(const struct member *member, const char *name)
{
    for (struct slice flags = member->flags, flag; slice_next_item(&flags, &flag);)
        if (slice_equal(flag, slice_of(name)))
            return true;
    return false;
}

static struct member find_myself(struct slice lines)
{
    struct member member = {};
    while (lines.size && !has_flag(&member, "myself"))
        member = take_member(&lines);
    return member;
}

struct replicas {
    int64_t listed;
    int64_t alive; /* not written off by the cluster, so able to take the primary's place */
};

static struct replicas count_replicas(struct slice lines, const struct member *primary)
{
    struct replicas replicas = {};
    while (lines.size) {
        struct member member = take_member(&lines);
        if (slice_equal(member.primary_id, primary->id)) {
            replicas.listed++;
            replicas.alive += !has_flag(&member, "fail");
        }
    }
    return replicas;
}

static bool reaches_majority(struct slice lines, int64_t since_wall_ms)
{
    size_t voters = 0, votes = 0;
    while (lines.size) {
        struct member member = take_member(&lines);
        bool responsive = member.is_connected && member.pong_wall_ms > since_wall_ms &&
                          !has_flag(&member, "fail") && !has_flag(&member, "fail?");
        voters += member.has_slots;
        votes += member.has_slots && (responsive || has_flag(&member, "myself"));
    }
    return votes > voters / 2;
}

/* Whatever cut off a replica may have cut off the rest, and the primary would go on taking writes
 * for cluster-node-timeout. So a majority must have answered it since. */
static void on_members(struct redis_connection *connection, const redisReply *reply)
{
    struct redis_node *node = redis_node_of(connection);
    node->is_confirmation_refused = !redis_is(reply, REDIS_REPLY_STRING);
    if (node->is_confirmation_refused) {
        node->confirmed_until_ms = 0;
        redis_node_set_error(node, redis_error_text(reply));
        return;
    }
    struct slice lines = redis_text(reply);
    struct member myself = find_myself(lines);
    struct replicas replicas = count_replicas(lines, &myself);
    redis_calls_wake(node->session);
    if (node->info.replicas && node->info.replicas >= replicas.listed) {
        redis_replicas_confirm_complete(node);
        return;
    }
    bool lacks_live_replica = replicas.alive > node->info.replicas;
    bool confirmed =
        has_flag(&myself, "master") &&
        reaches_majority(lines, lacks_live_replica ? node->info.unconfirmed_wall_ms : 0);
    node->confirmed_until_ms = confirmed ? clock_ms() + CONFIRMATION_MS : 0;
    if (lacks_live_replica)
        redis_node_watch(node);
}

static void refresh(struct redis_session *session)
{
    request_map(session, REDIS_RETRY_MS);
}

static void on_probed(struct redis_node *node)
{
    request_map(node->session, MAP_LIFETIME_MS);
    if (redis_replicas_may_be_missing(node))
        redis_connection_send(&node->connection, on_members, "CLUSTER NODES");
}

static void start(struct redis_session *session)
{
    const struct endpoints *seeds = &session->store->url.seeds;
    session->is_sharded = true;
    session->topology_state = memory_zeroed(sizeof(struct cluster));
    for (size_t i = 0; i < seeds->count; i++)
        redis_primary_at(session, &seeds->items[i])->is_seed = true;
}

static void stop(struct redis_session *session)
{
    free(session->topology_state);
}

const struct redis_topology redis_cluster = {start, stop, on_probed, refresh};
