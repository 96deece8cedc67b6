/* The HTTP server of one loop, for the proxy and the admin interface alike. */
#pragma once

#include "base/loop.h"
#include "http/stream.h"

#include <openssl/ssl.h>

struct front_settings {
    int64_t max_connections; /* for the whole group */
    int64_t max_header_size;
    int64_t header_timeout_ms, idle_timeout_ms;
    bool proxy_protocol;
    struct cidrs balancers; /* who may connect with it; borrowed until the next front_configure() */
    bool http2;
    bool makes_way; /* at the limit, the oldest connection that waits on its client is closed */
    SSL_CTX *tls;   /* may be null without TLS listeners */
};

/* Fronts that accept from the same sockets, and share `max_connections`. */
struct front_group {
    int64_t fronts;
    _Atomic int64_t connections;
    _Atomic int64_t abandoned; /* requests that go on without their clients */
    _Atomic int64_t slots;     /* both, further streams, and one for each accepting front */

    _Atomic int64_t proxy_quiet_until_ms; /* no more warnings about PROXY headers until then */
};

struct front_events {
    /* `request` is borrowed for the call. The callee responds now, or calls stream_accept(). */
    void (*on_request)(void *owner, struct stream *client, const struct request *request);
    /* Optional. A request was refused before it reached `on_request`. */
    void (*on_refused)(void *owner, int status, const char *code);
    /* Optional. The last connection has closed after front_drain(). */
    void (*on_drained)(void *owner);
};

struct front;

struct front *front_new(struct loop *loop, struct front_group *group,
                        const struct front_settings *settings, const struct front_events *events,
                        void *owner);

/* Copies the settings and takes a reference to the TLS context. */
void front_configure(struct front *front, const struct front_settings *settings);

/* Accepts from `fd`, which stays the caller's. */
void front_listen(struct front *front, int fd, bool tls);

/* Stops accepting, closes idle connections and tunnels, and closes the others after their response.
 */
void front_drain(struct front *front);

/* Closes whatever is left, which its owners hear as `on_failure`. */
void front_free(struct front *front);
