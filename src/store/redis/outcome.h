/* What a reply, or the lack of one, means for the calls that awaited it. */
#pragma once

#include "store/redis/call.h"

/* The `on_reply` of every call. */
void redis_outcome_on_reply(struct redis_awaited *awaited, struct redis_link *link,
                            const redisReply *reply);
