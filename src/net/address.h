/* Where to listen or connect, as users write it and as the kernel takes it. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

#include <netinet/in.h>
#include <sys/socket.h>
#include <sys/un.h>

/* A plain value, safe to copy. */
struct endpoint {
    char name[256]; /* a host name, an IP address without brackets, or a unix socket's path */
    uint16_t port;
    bool is_unix;
    bool tls;
};

struct endpoints {
    struct endpoint *items;
    size_t count;
};

/* Reads `host:port`, `[v6]:port` or `unix:PATH`. The port may be left out if there is a default.
 * `tls` is left false. */
bool endpoint_parse(struct endpoint *endpoint, struct slice text, uint16_t default_port,
                    struct error *error);

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b);

struct endpoint_text {
    char text[272];
};

/* In the form that endpoint_parse() reads. */
struct endpoint_text endpoint_format(const struct endpoint *endpoint);

struct address {
    union {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
        struct sockaddr_un local;
    };
    socklen_t size;
};

/* False if the endpoint is a name, which needs the resolver. */
bool address_from_endpoint(struct address *address, const struct endpoint *endpoint);
