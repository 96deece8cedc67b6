/* The command that carries each kind of call. */
#pragma once

#include "store/redis/call.h"

enum {
    /* Bounds a script call, during which Redis serves nobody else. */
    REDIS_GROUP_SIZE = 64
};

/* Swaps and deletes that will share a script call, as entering Lua has its price. Starts zeroed. */
struct redis_group {
    struct redis_call *calls[REDIS_GROUP_SIZE];
    size_t count, bytes;
};

/* Writes the call's command, or adds the call to `group`. */
void redis_command_send(struct redis_node *node, struct redis_group *group,
                        struct redis_call *call);

/* Writes the group's command, unless the group is empty, and empties it. */
void redis_command_send_group(struct redis_node *node, struct redis_group *group);
