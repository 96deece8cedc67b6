#pragma once

#include "net/address.h"

#include <openssl/ssl.h>

enum upstream_protocol {
    PROTOCOL_AUTO, /* HTTP/2 for gRPC, else HTTP/1.1 */
    PROTOCOL_HTTP1,
    PROTOCOL_HTTP2
};

/* [upstream] or [upstream NAME]. */
struct upstream_settings {
    const char *name; /* "" for the unnamed one */
    struct endpoints endpoints;
    enum upstream_protocol protocol;
    SSL_CTX *tls;            /* null unless an endpoint needs it */
    const char *host_header; /* null to pass on the client's */
    const char *health_path; /* null when off */
    int64_t max_connections; /* 0 for no limit */
    int64_t connect_timeout_ms, timeout_ms, late_timeout_ms, idle_timeout_ms;
    bool is_for_health_check; /* which logs failures itself */
};
