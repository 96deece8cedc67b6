#include "front/h2/request.h"

#include "http/start_line.h"

/* An HTTP/1 server may read only one Cookie line, and a caller's identity must not depend on how
 * the cookies were split. */
static struct slice join_cookies(const struct headers *lines, struct arena *arena)
{
    struct buffer joined = {};
    for (size_t i = 0; i < lines->count; i++) {
        if (lines->lines[i].kind != HEADER_COOKIE || !lines->lines[i].value.size)
            continue;
        buffer_add(&joined, joined.size ? SLICE("; ") : SLICE(""));
        buffer_add(&joined, lines->lines[i].value);
    }
    return arena_take(arena, &joined);
}

static void sort_lines(struct h2_head *head, struct headers *own, struct headers *hop_lines)
{
    struct arena *arena = &head->arena;
    *own = headers_with_room(head->headers.count + 1, arena);
    if (head->authority.size && !headers_find(&head->headers, HEADER_HOST))
        headers_add(own, arena, SLICE("host"), head->authority);

    bool has_cookie = false;
    for (size_t i = 0; i < head->headers.count; i++) {
        struct header line = head->headers.lines[i];
        if (line.kind == HEADER_COOKIE) {
            if (has_cookie)
                continue;
            has_cookie = true;
            line.value = join_cookies(&head->headers, arena);
        }
        headers_append(is_hop_line(&line) ? hop_lines : own, arena, line);
    }
}

static struct refusal read_target(const struct h2_head *head, struct request *request)
{
    if (!slice_equal_nocase(head->scheme, SLICE("http")) &&
        !slice_equal_nocase(head->scheme, SLICE("https")))
        return refusal_malformed(":scheme is neither http nor https");
    if (!request_parse_target(request) || request->authority.size)
        return refusal_malformed(":method and :path are not a method and a path");
    struct refusal refusal = check_host(request, false);
    if (!refusal.status && head->authority.size &&
        !slice_equal_nocase(head->authority, request->authority))
        return refusal_malformed("Host differs from :authority");
    return refusal;
}

static void read_framing(const struct h2_head *head, struct request *request)
{
    int64_t declared = h2_head_length(head);
    request->has_framing = declared != LENGTH_UNKNOWN || !head->ends_stream;
    if (head->ends_stream)
        request->length = 0;
    else /* in HTTP/1.1, only a chunked body has a place for trailers */
        request->length = headers_find(&head->headers, HEADER_TRAILER) ? LENGTH_UNKNOWN : declared;
}

struct refusal h2_request_read(struct h2_head *head, struct request *request,
                               bool *expects_continue)
{
    if (head->is_too_large)
        return refusal_head_too_large;
    request->method = head->method;
    request->target = head->path;
    struct headers hop_lines = {};
    sort_lines(head, &request->headers, &hop_lines);
    read_framing(head, request);

    struct refusal refusal = check_method(request->method);
    if (!refusal.status)
        refusal = read_target(head, request);
    return refusal.status ? refusal : check_hop_lines(&hop_lines, request, expects_continue);
}
