/* Ranges of peers, for `trusted_proxies`. */
#pragma once

#include "base/error.h"
#include "base/slice.h"

/* IPv4 is held as IPv4-mapped IPv6. All zero stands for a peer on a unix socket. */
struct ip {
    uint8_t bytes[16];
};

struct cidr {
    struct ip network;
    unsigned prefix_bits;
};

struct cidrs {
    struct cidr *items;
    size_t count;
};

bool ip_parse(struct ip *ip, struct slice text);

/* From 4 or 16 bytes in network order. */
struct ip ip_from_bytes(const void *bytes, size_t size);

/* Reads `10.0.0.0/8`, `fd00::/8`, a single address, or `unix` for peers on a unix socket. */
bool cidr_parse(struct cidr *cidr, struct slice text, struct error *error);

bool cidrs_contain(const struct cidrs *cidrs, const struct ip *ip);
