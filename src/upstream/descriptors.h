/* The process's count of sockets to upstreams: connecting, in use, idle and in tunnels. Its limit
 * leaves clients, the admin interface and the store their own descriptors. */
#pragma once

#include <stdint.h>

void descriptors_set_limit(int64_t limit);

/* False at the limit. */
bool descriptors_take(void);
void descriptors_release(void);

/* Whether idle connections should make way. */
bool descriptors_are_short(void);
