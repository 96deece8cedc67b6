#include "upstream/h1_head.h"

#include "base/text.h"
#include "http/head.h"
#include "http/start_line.h"

static void write_framing(struct buffer *out, const struct upstream_request *request)
{
    uint64_t length = request->streams_body ? (uint64_t)request->length : request->body.size;
    if (request_is_chunked(request)) {
        header_write(out, SLICE("Transfer-Encoding"), SLICE("chunked"));
    } else if (request->has_body || length) {
        char digits[TEXT_NUMBER_SIZE];
        header_write(out, SLICE("Content-Length"), text_number(length, digits));
    }
}

void h1_format_request(struct buffer *out, const struct upstream_request *request)
{
    buffer_add(out, request->method);
    buffer_add_byte(out, ' ');
    buffer_add(out, request->target);
    buffer_add(out, SLICE(" HTTP/1.1\r\n"));
    header_write(out, SLICE("Host"), request->authority);
    for (size_t i = 0; i < request->headers.count; i++)
        header_write(out, request->headers.lines[i].name, request->headers.lines[i].value);
    write_framing(out, request);
    if (request->accepts_trailers) {
        header_write(out, SLICE("TE"), SLICE("trailers"));
        header_write(out, SLICE("Connection"), SLICE("TE"));
    }
    if (request->upgrade.size) {
        header_write(out, SLICE("Connection"), SLICE("Upgrade"));
        header_write(out, SLICE("Upgrade"), request->upgrade);
    }
}

const char *h1_parse_response(struct slice head, struct response *response, bool *is_http_1_0,
                              struct arena *arena)
{
    if (!status_line_parse(head_next_line(&head), response, is_http_1_0))
        return "the answer does not start with an HTTP/1 status line";

    for (struct slice line; (line = head_next_line(&head)).size;) {
        struct header header;
        if (!head_split_response_line(line, &header))
            return "a header line of the answer is malformed";
        headers_append(&response->headers, arena, header);
    }
    if (!headers_mark_hop_by_hop(&response->headers, &response->headers))
        return "the answer's Connection names too many options";
    return nullptr;
}
