/* The proxy of one worker: its front, its upstream connections and its claims. Everything here is
 * called on that worker's thread. */
#pragma once

#include "config/config.h"

struct proxy;

/* On the main thread, before a configuration goes to any worker: creates what they share. */
void proxy_prepare(const struct config *config);

/* Retains `config`. The group and the stores must outlive the proxy. */
struct proxy *proxy_new(struct loop *loop, struct front_group *group, struct stores stores,
                        struct config *config);

/* Accepts from `fd`, which stays the caller's. */
void proxy_listen(struct proxy *proxy, int fd, bool tls);

/* New requests use `config`, which is retained; those under way keep theirs. */
void proxy_reconfigure(struct proxy *proxy, struct config *config);

/* Stops accepting at once. `drained` is deferred on the loop when every request is answered and
 * every store write has landed. */
void proxy_drain(struct proxy *proxy, struct task *drained);

/* Cuts off whatever is left. Logs the id of each key that this leaves unsettled, and returns their
 * number. Free the loop next, and the store after that. */
size_t proxy_free(struct proxy *proxy);
