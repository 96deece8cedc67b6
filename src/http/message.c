#include "http/message.h"

#include <arpa/inet.h>

void peer_set_ip(struct peer *peer, struct ip ip)
{
    struct in6_addr v6;
    memcpy(&v6, ip.bytes, sizeof v6);
    bool is_v4 = IN6_IS_ADDR_V4MAPPED(&v6);
    inet_ntop(is_v4 ? AF_INET : AF_INET6, ip.bytes + (is_v4 ? 12 : 0), peer->address,
              sizeof peer->address);
    peer->ip = ip;
}

struct response response_copy(const struct response *response, struct arena *arena)
{
    return (struct response){.status = response->status,
                             .reason = arena_copy(arena, response->reason),
                             .headers = headers_copy(&response->headers, arena),
                             .length = response->length};
}

int64_t response_length(const struct response *response, size_t body_size)
{
    bool has_length = status_allows_body(response->status) && !response->trailers.count;
    return has_length ? (int64_t)body_size : LENGTH_UNKNOWN;
}

void request_copy(struct request *copy, const struct request *request, struct arena *arena)
{
    *copy = *request;
    copy->method = arena_copy(arena, request->method);
    copy->target = arena_copy(arena, request->target);
    copy->path = arena_copy(arena, request->path);
    copy->query = arena_copy(arena, request->query);
    copy->authority = arena_copy(arena, request->authority);
    copy->upgrade = arena_copy(arena, request->upgrade);
    copy->headers = headers_copy(&request->headers, arena);
}

struct slice request_origin_form(const struct request *request, struct arena *arena)
{
    struct slice target = request->target;
    if (target.data[0] == '/' || target.data[0] == '*')
        return target;
    slice_cut(&target, ':');
    struct slice rest = slice_after(target, strlen("//") + request->authority.size);
    if (!rest.size && slice_equal(request->method, SLICE("OPTIONS")))
        return SLICE("*");
    struct buffer path = {};
    buffer_add(&path, slice_starts_with(rest, SLICE("/")) ? SLICE("") : SLICE("/"));
    buffer_add(&path, rest);
    return arena_take(arena, &path);
}

struct slice authority_host_name(struct slice authority)
{
    struct slice rest = authority;
    if (slice_starts_with(rest, SLICE("[")))
        return slice_first(authority, slice_cut(&rest, ']').size + 1);
    struct slice name = slice_cut(&rest, ':');
    if (name.size && name.data[name.size - 1] == '.')
        name.size--;
    return name;
}

bool method_is_safe(struct slice method)
{
    return slice_equal(method, SLICE("GET")) || slice_equal(method, SLICE("HEAD")) ||
           slice_equal(method, SLICE("OPTIONS")) || slice_equal(method, SLICE("TRACE"));
}

static bool has_scheme(struct slice credentials, struct slice scheme)
{
    return slice_equal_nocase(slice_first(credentials, scheme.size), scheme);
}

const struct header *request_connection_login(const struct request *request)
{
    for (size_t i = 0; i < request->headers.count; i++) {
        const struct header *line = &request->headers.lines[i];
        /* "Nego" takes in Windows' Nego2. */
        if (line->kind == HEADER_AUTHORIZATION && !line->is_for_this_hop &&
            (has_scheme(line->value, SLICE("NTLM")) || has_scheme(line->value, SLICE("Nego")) ||
             has_scheme(line->value, SLICE("Kerberos"))))
            return line;
    }
    return nullptr;
}
