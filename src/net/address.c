#include "net/address.h"

#include <arpa/inet.h>
#include <stdio.h>

static const struct slice unix_prefix = SLICE_INIT("unix:");

static bool parse_unix(struct endpoint *endpoint, struct slice path, struct error *error)
{
    const size_t longest = sizeof((struct sockaddr_un *)nullptr)->sun_path - 1;
    if (!path.size || memchr(path.data, '\0', path.size))
        return error_set(error, "\"unix:\" must be followed by the socket's path");
    if (path.size > longest)
        return error_set(error, "the socket path \"%.*s\" is longer than %zu bytes",
                         SLICE_ARGS(path), longest);
    endpoint->is_unix = true;
    memcpy(endpoint->name, path.data, path.size);
    return true;
}

static bool is_host_name(const char *name)
{
    return *name && !name[strspn(name, "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
                                       "0123456789.-_")];
}

static bool parse_host(struct endpoint *endpoint, struct slice host, struct error *error)
{
    bool bracketed = host.size > 2 && host.data[0] == '[' && host.data[host.size - 1] == ']';
    struct slice name = bracketed ? (struct slice){host.data + 1, host.size - 2} : host;
    if (!name.size)
        return error_set(error, "the host is missing; 0.0.0.0 stands for every interface");
    if (!bracketed && memchr(name.data, ':', name.size))
        return error_set(error, "\"%.*s\" is not a host; an IPv6 address goes in brackets",
                         SLICE_ARGS(host));

    snprintf(endpoint->name, sizeof endpoint->name, "%.*s", SLICE_ARGS(name));
    struct in6_addr ignored;
    if (strlen(endpoint->name) != name.size ||
        !(bracketed ? inet_pton(AF_INET6, endpoint->name, &ignored) == 1
                    : is_host_name(endpoint->name)))
        return error_set(error, "\"%.*s\" is not a host name or IP address", SLICE_ARGS(host));
    return true;
}

bool endpoint_parse(struct endpoint *endpoint, struct slice text, uint16_t default_port,
                    struct error *error)
{
    *endpoint = (struct endpoint){.port = default_port};
    if (slice_starts_with(text, unix_prefix)) {
        endpoint->port = 0;
        return parse_unix(endpoint, slice_after(text, unix_prefix.size), error);
    }

    const char *colon = text.size ? memrchr(text.data, ':', text.size) : nullptr;
    if (!colon || text.data[text.size - 1] == ']') {
        if (!default_port)
            return error_set(error, "\"%.*s\" is not host:port, [IPv6]:port or unix:PATH",
                             SLICE_ARGS(text));
        return parse_host(endpoint, text, error);
    }

    struct slice host = slice_first(text, (size_t)(colon - text.data));
    struct slice digits = slice_after(text, host.size + 1);
    int64_t port;
    if (!slice_to_number(digits, &port) || port < 1 || port > UINT16_MAX)
        return error_set(error, "\"%.*s\" is not a port from 1 to 65535", SLICE_ARGS(digits));
    endpoint->port = (uint16_t)port;
    return parse_host(endpoint, host, error);
}

bool endpoint_equal(const struct endpoint *a, const struct endpoint *b)
{
    return a->port == b->port && a->is_unix == b->is_unix && a->tls == b->tls &&
           strcmp(a->name, b->name) == 0;
}

struct endpoint_text endpoint_format(const struct endpoint *endpoint)
{
    struct endpoint_text out;
    if (endpoint->is_unix)
        snprintf(out.text, sizeof out.text, "unix:%s", endpoint->name);
    else if (strchr(endpoint->name, ':'))
        snprintf(out.text, sizeof out.text, "[%s]:%u", endpoint->name, endpoint->port);
    else
        snprintf(out.text, sizeof out.text, "%s:%u", endpoint->name, endpoint->port);
    return out;
}

bool address_from_endpoint(struct address *address, const struct endpoint *endpoint)
{
    memset(address, 0, sizeof *address);
    if (endpoint->is_unix) {
        address->local.sun_family = AF_UNIX;
        memcpy(address->local.sun_path, endpoint->name, sizeof address->local.sun_path - 1);
        address->size = sizeof address->local;
    } else if (inet_pton(AF_INET, endpoint->name, &address->v4.sin_addr) == 1) {
        address->v4.sin_family = AF_INET;
        address->v4.sin_port = htons(endpoint->port);
        address->size = sizeof address->v4;
    } else if (inet_pton(AF_INET6, endpoint->name, &address->v6.sin6_addr) == 1) {
        address->v6.sin6_family = AF_INET6;
        address->v6.sin6_port = htons(endpoint->port);
        address->size = sizeof address->v6;
    }
    return address->size != 0;
}
