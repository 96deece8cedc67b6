/* A data node, and whether it can be trusted with records. */
#pragma once

#include "store/redis/node.h"

/* The session's node at `endpoint`, which is started if it is new. */
struct redis_node *redis_primary_at(struct redis_session *session, const struct endpoint *endpoint);

/* Tells the store which server this is. Only for a node that calls are routed to, as what the store
 * then writes back has to reach it. */
void redis_primary_note(struct redis_node *node);

/* Why the node cannot be used now, or null if it can. */
const char *redis_primary_why_unusable(const struct redis_node *node);
