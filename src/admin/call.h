/* One request to the admin server, from its last byte to its response. */
#pragma once

#include "admin/admin.h"
#include "http/stream.h"
#include "upstream/health_checks.h"

/* What the server knows of the daemon. */
struct daemon_state {
    struct config *config;
    struct store_session *session, *previous_session; /* the second only during a move */
    int64_t started_ms, configured_ms;                /* since 1970 */
    struct health_checks health_checks;
    bool reload_failed, draining;
    admin_reload_fn *reload;
    void *owner;
};

struct admin_call {
    struct daemon_state *daemon;
    uid_t uid; /* who gave the command */
    struct arena arena;
    struct buffer body;
    struct headers response_headers;
    struct buffer response_body;

    struct store_session *session; /* the current store's, at first */
    struct store_op op;

    /* The call's own. */
    struct stream *client; /* null once it has gone */
    struct slice query;
    void (*handle)(struct admin_call *call);
    void (*on_stored)(struct admin_call *call, const struct store_reply *reply);
    bool received;
};

/* Reads the body, then calls `handle`, which must see to it that the call ends. */
void admin_call_start(struct daemon_state *daemon, struct stream *client,
                      const struct request *request, void (*handle)(struct admin_call *call));

/* The decoded values of a query parameter. They last as long as the call. */
struct slices admin_call_options(struct admin_call *call, const char *name);

/* The first of them. Its `data` is null if there is none. */
struct slice admin_call_option(struct admin_call *call, const char *name);

/* Whether the client has left. The call must still be ended. */
bool admin_call_is_abandoned(const struct admin_call *call);

/* Submits call->op, and keeps the call until `on_stored`. If the client has left already, as all
 * have when the session ends, this ends the call instead. */
void admin_call_store(struct admin_call *call,
                      void (*on_stored)(struct admin_call *call, const struct store_reply *reply));

/* Ends the call with 200 and what is in call->response_body. */
void admin_call_finish(struct admin_call *call, const char *content_type);

/* Ends the call, with one more line of plain text in its response. */
[[gnu::format(printf, 3, 4)]] void admin_call_say(struct admin_call *call, int status,
                                                  const char *format, ...);
