/* The header of HAProxy's PROXY protocol, versions 1 and 2, by which a load balancer that only
 * relays bytes names the client. */
#pragma once

#include "net/cidr.h"

enum {
    PROXY_HEADER_MAX_SIZE = 4096
};

/* With neither a size nor a fault, the input is a header's beginning, and below the limit. */
struct proxy_header {
    size_t size;
    const char *fault; /* static text */
    bool has_source;   /* not for the balancer's own connections, or for clients without TCP */
    struct ip source;
};

/* `input` may go on past the header. */
struct proxy_header proxy_header_parse(struct slice input);
