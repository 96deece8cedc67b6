#include "net/cidr.h"

#include <arpa/inet.h>

enum {
    IP_BITS = 128,
    MAPPED_PREFIX_BITS = 96
};

static const struct ip mapped_prefix = {.bytes = {[10] = 0xff, [11] = 0xff}};

struct ip ip_from_bytes(const void *bytes, size_t size)
{
    struct ip ip = mapped_prefix;
    memcpy(ip.bytes + sizeof ip.bytes - size, bytes, size);
    return ip;
}

bool ip_parse(struct ip *ip, struct slice text)
{
    char terminated[INET6_ADDRSTRLEN] = "";
    if (!text.size || text.size >= sizeof terminated || memchr(text.data, '\0', text.size))
        return false;
    memcpy(terminated, text.data, text.size);
    *ip = mapped_prefix;
    return inet_pton(AF_INET, terminated, ip->bytes + MAPPED_PREFIX_BITS / 8) == 1 ||
           inet_pton(AF_INET6, terminated, ip->bytes) == 1;
}

bool cidr_parse(struct cidr *cidr, struct slice text, struct error *error)
{
    *cidr = (struct cidr){.prefix_bits = IP_BITS};
    if (slice_equal_nocase(text, SLICE("unix")))
        return true;

    struct slice digits = text, address = slice_cut(&digits, '/');
    if (!ip_parse(&cidr->network, address))
        return error_set(error,
                         "\"%.*s\" is not an IP address, a range such as 10.0.0.0/8, or unix",
                         SLICE_ARGS(text));
    if (address.size == text.size)
        return true;

    int implied = memchr(address.data, ':', address.size) ? 0 : MAPPED_PREFIX_BITS;
    int64_t bits;
    if (!slice_to_number(digits, &bits) || bits > IP_BITS - implied)
        return error_set(error, "the prefix length in \"%.*s\" is not from 0 to %d",
                         SLICE_ARGS(text), IP_BITS - implied);
    cidr->prefix_bits = (unsigned)(implied + bits);
    return true;
}

static bool contains(const struct cidr *cidr, const struct ip *ip)
{
    unsigned whole = cidr->prefix_bits / 8, rest = cidr->prefix_bits % 8;
    return memcmp(cidr->network.bytes, ip->bytes, whole) == 0 &&
           (!rest || (cidr->network.bytes[whole] ^ ip->bytes[whole]) >> (8 - rest) == 0);
}

bool cidrs_contain(const struct cidrs *cidrs, const struct ip *ip)
{
    for (size_t i = 0; i < cidrs->count; i++)
        if (contains(&cidrs->items[i], ip))
            return true;
    return false;
}
