/* A scan visits each primary in turn, a page to a call. */
#pragma once

#include "store/redis/call.h"

/* A slot of the primary that the scan has reached. */
int64_t redis_scan_slot(const struct store_op *op);

void redis_scan_send(struct redis_node *node, struct redis_call *call);
void redis_scan_on_page(struct redis_node *node, struct redis_call *call, const redisReply *reply);
