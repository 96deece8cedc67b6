/* Health, metrics and the operator's commands, served from the main thread's loop with a store
 * session of their own, so that none of it takes a worker's time. */
#pragma once

#include "config/config.h"

struct admin;

/* Does what SIGHUP does, and appends its warnings as lines. The error says why the old
 * configuration stays. */
typedef bool admin_reload_fn(void *owner, struct buffer *warnings, struct error *error);

/* Retains `config`. The stores must outlive the server. */
struct admin *admin_new(struct loop *loop, struct stores stores, struct config *config,
                        admin_reload_fn *reload, void *owner);

/* Both accept from `fd`, which stays the caller's. Whoever can connect to the second can release
 * keys, so it is for the 0600 socket alone. */
void admin_serve_monitoring(struct admin *admin, int fd);
void admin_serve_commands(struct admin *admin, int fd);

/* Takes note of a reload: `config` is the new one, which is retained, or null after a failure. */
void admin_note_reload(struct admin *admin, struct config *config);

/* From now on /readyz answers 503. Everything else goes on. */
void admin_note_drain(struct admin *admin);

void admin_free(struct admin *admin);
