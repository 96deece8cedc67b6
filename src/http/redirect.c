#include "http/redirect.h"

#include "http/path.h"

static bool contains(struct slice text, const char *part)
{
    return text.size && memmem(text.data, text.size, part, strlen(part));
}

/* Empty unless there is exactly one. */
static struct slice only_location(const struct headers *headers)
{
    struct slice location = {};
    size_t lines = 0;
    for (size_t i = 0; i < headers->count; i++) {
        if (slice_equal_nocase(headers->lines[i].name, SLICE("Location"))) {
            location = headers->lines[i].value;
            lines++;
        }
    }
    return lines == 1 ? location : (struct slice){};
}

/* Appends the path that a reference without query or fragment leads to from `base`. Leaves
 * `authority` alone unless the reference has one. */
static bool resolve_path(struct slice base, struct slice reference, struct slice *authority,
                         struct buffer *path)
{
    if (slice_matches(reference, SLICE("http://*")) || slice_matches(reference, SLICE("https://*")))
        slice_cut(&reference, ':');

    struct slice rest = reference;
    if (slice_starts_with(reference, SLICE("//"))) {
        rest = slice_after(reference, strlen("//"));
        *authority = slice_cut(&rest, '/');
        buffer_add_byte(path, '/');
        buffer_add(path, rest);
        return authority->size;
    }
    if (contains(slice_cut(&rest, '/'), ":")) /* another scheme */
        return false;

    if (slice_starts_with(reference, SLICE("/")))
        base.size = 0;
    while (reference.size && base.size && base.data[base.size - 1] != '/')
        base.size--;
    buffer_add(path, base);
    buffer_add(path, reference);
    return true;
}

static bool is_same_path(struct slice path, struct slice other)
{
    /* To a client, unlike path_normalize(), an empty segment is one that `..` removes. */
    if (contains(path, "//") && contains(path, ".."))
        return false;
    struct arena arena = {};
    bool is_same = slice_equal(path_normalize(path, &arena), path_normalize(other, &arena));
    arena_free(&arena);
    return is_same;
}

/* Whoever says so is believed: that can only keep a key. */
static bool came_over_tls(const struct request *request)
{
    const struct header *forwarded = headers_find(&request->headers, HEADER_FORWARDED);
    return request->peer.tls || (forwarded && slice_matches(forwarded->value, SLICE("*https*"))) ||
           headers_have_token(&request->headers, HEADER_X_FORWARDED_PROTO, SLICE("https"));
}

/* A client follows a 301 with GET, so handlers send one after their work too: back to the same
 * page, or to some site's front page. Only a server that corrects the address asks for it again. */
static bool corrects_address(const struct request *request, struct slice reference,
                             struct slice authority, struct slice path)
{
    if (!slice_equal_nocase(authority_host_name(authority), request_host_name(request)))
        return request->path.size > 1;
    return (slice_matches(reference, SLICE("https:*")) && !came_over_tls(request)) ||
           (slice_matches(path, SLICE("*/")) && !slice_matches(request->path, SLICE("*/")));
}

bool redirect_is_to_self(const struct request *request, const struct response *response)
{
    if (response->status != 301 && response->status != 307 && response->status != 308)
        return false;

    struct slice location = only_location(&response->headers);
    struct slice query = slice_cut(&location, '#');
    /* Browsers read a backslash as a slash, and skip tabs. */
    if (!query.size || contains(query, "\\") || contains(query, "\t"))
        return false;
    struct slice reference = slice_cut(&query, '?');
    if (!slice_equal(query, request->query))
        return false;

    struct buffer path = {};
    struct slice authority = request->authority;
    bool is_self = resolve_path(request->path, reference, &authority, &path) &&
                   is_same_path(buffer_slice(&path), request->path) &&
                   (response->status != 301 ||
                    corrects_address(request, reference, authority, buffer_slice(&path)));
    buffer_free(&path);
    return is_self;
}
