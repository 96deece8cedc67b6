/* A data node, and whether it can be trusted with records. */
#pragma once

#include "store/redis/node.h"

/* The session's node at `endpoint`, which is started if it is new. */
struct redis_node *redis_primary_at(struct redis_session *session, const struct endpoint *endpoint);

/* How many replicas must acknowledge a write. */
int64_t redis_primary_replicas(const struct redis_node *node);

/* A primary without a replica may have been replaced by it, and no WAIT would show that. */
bool redis_primary_needs_confirmation(const struct redis_node *node);

/* Takes in an INFO replication, and tells whether the node is still a primary without a replica. */
bool redis_primary_is_still_alone(struct redis_node *node, struct slice info);

/* Why the node cannot be used now, or NULL if it can. */
const char *redis_primary_obstacle(const struct redis_node *node);
