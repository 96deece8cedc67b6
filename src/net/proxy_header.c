#include "net/proxy_header.h"

enum {
    V1_MAX_SIZE = 107,

    V2_COMMAND_AT = 12,
    V2_PROTOCOL_AT = 13,
    V2_LENGTH_AT = 14,
    V2_ADDRESSES_AT = 16,

    V2_LOCAL = 0x20,
    V2_PROXY = 0x21,

    V2_LAST_FAMILY = 3,
    V2_LAST_TRANSPORT = 2,
    V2_TCP4 = 0x11,
    V2_TCP6 = 0x21,
    V2_PORTS_SIZE = 4
};

static const struct slice v1_signature = SLICE_INIT("PROXY ");
static const struct slice v2_signature = SLICE_INIT("\r\n\r\n\0\r\nQUIT\n");
static const struct proxy_header incomplete;

static struct proxy_header faulty(const char *fault)
{
    return (struct proxy_header){.fault = fault};
}

static bool read_address(struct slice *fields, bool is_v6, struct ip *ip)
{
    struct slice text = slice_cut(fields, ' ');
    return ip_parse(ip, text) && is_v6 == (memchr(text.data, ':', text.size) != nullptr);
}

static bool is_port(struct slice text)
{
    int64_t port;
    return slice_to_number(text, &port) && port <= UINT16_MAX &&
           (text.size == 1 || text.data[0] != '0');
}

static struct proxy_header parse_v1(struct slice input)
{
    const char *end = memmem(input.data, slice_first(input, V1_MAX_SIZE).size, "\r\n", 2);
    if (!end)
        return input.size < V1_MAX_SIZE ? incomplete
                                        : faulty("its PROXY line has no CRLF within 107 bytes");
    struct slice line = slice_first(input, (size_t)(end - input.data));
    struct proxy_header header = {.size = line.size + 2};

    struct slice fields = slice_after(line, v1_signature.size);
    if (slice_starts_with(fields, SLICE("UNKNOWN")))
        return header;
    struct slice protocol = slice_cut(&fields, ' ');
    bool is_v6 = slice_equal(protocol, SLICE("TCP6"));
    if (!is_v6 && !slice_equal(protocol, SLICE("TCP4")))
        return faulty("its PROXY line names a protocol other than TCP4, TCP6 and UNKNOWN");

    struct ip destination;
    if (!read_address(&fields, is_v6, &header.source) ||
        !read_address(&fields, is_v6, &destination))
        return faulty("its PROXY line has a malformed address");
    struct slice source_port = slice_cut(&fields, ' ');
    if (!is_port(source_port) || !is_port(fields))
        return faulty("its PROXY line has a malformed port");
    header.has_source = true;
    return header;
}

/* Whatever follows the addresses is a list of extensions, none of which we use. */
static struct proxy_header parse_v2(struct slice input)
{
    if (input.size < V2_ADDRESSES_AT)
        return incomplete;
    const uint8_t *bytes = (const uint8_t *)input.data;
    uint8_t command = bytes[V2_COMMAND_AT], protocol = bytes[V2_PROTOCOL_AT];
    size_t length = (size_t)bytes[V2_LENGTH_AT] << 8 | bytes[V2_LENGTH_AT + 1];
    struct proxy_header header = {.size = V2_ADDRESSES_AT + length};

    if (command != V2_LOCAL && command != V2_PROXY)
        return faulty("its PROXY header has an unknown version or command");
    if (command == V2_PROXY &&
        (protocol >> 4 > V2_LAST_FAMILY || (protocol & 0xf) > V2_LAST_TRANSPORT))
        return faulty("its PROXY header has an unknown address family or transport");
    if (header.size > PROXY_HEADER_MAX_SIZE)
        return faulty("its PROXY header is over 4 KiB");
    if (input.size < header.size)
        return incomplete;
    if (command == V2_LOCAL || (protocol != V2_TCP4 && protocol != V2_TCP6))
        return header;

    size_t address_size = protocol == V2_TCP4 ? 4 : 16;
    if (length < 2 * address_size + V2_PORTS_SIZE)
        return faulty("its PROXY header is too short for its addresses");
    header.source = ip_from_bytes(bytes + V2_ADDRESSES_AT, address_size);
    header.has_source = true;
    return header;
}

struct proxy_header proxy_header_parse(struct slice input)
{
    if (slice_starts_with(input, v1_signature))
        return parse_v1(input);
    if (slice_starts_with(input, v2_signature))
        return parse_v2(input);
    if (slice_starts_with(v1_signature, input) || slice_starts_with(v2_signature, input))
        return incomplete;
    return faulty("it did not begin with a PROXY header");
}
