#include "front/h1/request.h"

#include "http/head.h"
#include "http/start_line.h"

struct head_parser {
    struct client_stream *stream;
    struct request *request;
    struct arena *arena;
    struct refusal *refusal;
    struct headers hop_lines;   /* those about this connection */
    struct buffer *evhttp_head; /* the others, under a request line that evhttp accepts */
};

struct refusal request_framing_refusal(const struct framing *framing)
{
    return framing->coding_unknown ? refusal_unsupported(501, framing->failure)
                                   : refusal_malformed(framing->failure);
}

bool request_find_head(struct client_conn *client, struct slice input, size_t *size,
                       struct refusal *refusal)
{
    size_t limit = (size_t)client->front->settings.max_header_size;
    *size = 0;
    switch (head_scan(slice_first(input, limit), &client->head_checked)) {
    case HEAD_COMPLETE:
        *size = client->head_checked;
        client->head_checked = 0;
        return true;
    case HEAD_INCOMPLETE:
        if (input.size < limit)
            return true;
        *refusal = refusal_head_too_large;
        break;
    case HEAD_BAD_LINE_END:
        *refusal = refusal_malformed("a line does not end in CRLF");
        break;
    case HEAD_FOLDED:
        *refusal = refusal_malformed("a line is folded, or starts with white space");
        break;
    }
    return false;
}

static bool refuse(struct head_parser *parser, struct refusal refusal)
{
    *parser->refusal = refusal;
    return false;
}

static bool passes(struct head_parser *parser, struct refusal refusal)
{
    return !refusal.status || refuse(parser, refusal);
}

static bool read_request_line(struct head_parser *parser, struct slice line)
{
    struct request *request = parser->request;
    enum request_line_status status =
        request_line_parse(line, request, &parser->stream->request.is_http_1_0);
    parser->stream->request.is_head = slice_equal(request->method, SLICE("HEAD"));
    if (!passes(parser, check_method(request->method)))
        return false;
    if (status == REQUEST_LINE_OTHER_VERSION)
        return refuse(
            parser, refusal_unsupported(505, "the first line names neither HTTP/1.0 nor HTTP/1.1"));
    return status == REQUEST_LINE_OK ||
           refuse(parser,
                  refusal_malformed("the first line is not a method, a target and a version"));
}

static bool sort_lines(struct head_parser *parser, struct slice lines)
{
    struct buffer *head = parser->evhttp_head;
    head->size = 0;
    buffer_add(head, parser->stream->request.is_head ? SLICE("HEAD") : SLICE("POST"));
    buffer_add(head, SLICE(" / HTTP/1.1\r\n"));

    for (struct slice line; (line = head_next_line(&lines)).size;) {
        struct header header;
        if (!head_split_line(line, &header))
            return refuse(parser,
                          refusal_malformed("a header line is not a name, a colon and a value"));
        if (is_hop_line(&header))
            headers_append(&parser->hop_lines, parser->arena, header);
        else
            buffer_add(head, (struct slice){line.data, line.size + 2});
    }
    buffer_add(head, SLICE("\r\n"));
    return true;
}

static bool read_framing(struct head_parser *parser)
{
    struct client_stream *stream = parser->stream;
    struct framing *framing = &stream->framing;
    struct request *request = parser->request;
    if (!framing_begin(framing, MESSAGE_REQUEST, stream->request.is_http_1_0, &parser->hop_lines))
        return refuse(parser, request_framing_refusal(framing));
    stream->request.keep_alive = framing->keep_alive;
    request->has_framing = framing->chunked || framing->length != LENGTH_UNKNOWN;
    request->length = request->has_framing ? framing->length : 0;
    return true;
}

static bool read_hop_lines(struct head_parser *parser)
{
    const struct headers *lines = &parser->hop_lines;
    struct client_stream *stream = parser->stream;
    if (!headers_mark_hop_by_hop(&parser->request->headers, lines))
        return refuse(parser, refusal_malformed("Connection names too many options"));
    if (stream->request.is_http_1_0)
        return true;

    const struct header *upgrade = headers_find(lines, HEADER_UPGRADE);
    if (upgrade && headers_have_token(lines, HEADER_CONNECTION, SLICE("upgrade")))
        parser->request->upgrade = upgrade->value;

    bool expects_continue;
    struct refusal refusal = check_hop_lines(lines, parser->request, &expects_continue);
    stream->request.awaits_continue = expects_continue && !stream->framing.complete;
    return passes(parser, refusal);
}

bool request_parse_head(struct client_conn *client, struct slice head, struct request *request,
                        struct arena *arena, struct refusal *refusal)
{
    struct head_parser parser = {.stream = &client->stream,
                                 .request = request,
                                 .arena = arena,
                                 .refusal = refusal,
                                 .evhttp_head = &client->front->scratch};
    if (!read_request_line(&parser, head_next_line(&head)) || !sort_lines(&parser, head) ||
        !read_framing(&parser))
        return false;
    codec_parse(&client->codec, buffer_slice(parser.evhttp_head), &request->headers, arena);
    return passes(&parser, check_host(request, client->stream.request.is_http_1_0)) &&
           read_hop_lines(&parser);
}
