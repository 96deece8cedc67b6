#include "http/framing.h"

#include "base/memory.h"
#include "http/head.h"

#include <ctype.h>

enum {
    MAX_OVERHEAD = 16 * 1024 /* a chunk's extensions, or all trailers */
};

static const char too_much_overhead[] = "chunk extensions or trailers exceed 16 KiB";

static struct framing *framing_of(llhttp_t *parser)
{
    return CONTAINER_OF(parser, struct framing, parser);
}

static bool fail(struct framing *framing, const char *failure)
{
    if (!framing->failure)
        framing->failure = failure;
    return false;
}

/* llhttp bounds neither extensions nor trailers, and takes some lone CRs and LFs for line ends. */
static bool check_overhead(struct framing *framing, const char *end)
{
    for (const char *at = framing->unchecked; at < end; at++) {
        if ((*at == '\n') != framing->after_carriage_return)
            return fail(framing, "a line of the chunked body does not end in CRLF");
        framing->after_carriage_return = *at == '\r';
        if (++framing->overhead > MAX_OVERHEAD)
            return fail(framing, too_much_overhead);
    }
    return true;
}

static int on_body(llhttp_t *parser, const char *data, size_t size)
{
    struct framing *framing = framing_of(parser);
    if (!size)
        return HPE_OK;
    if (!check_overhead(framing, data))
        return HPE_USER;
    framing->unchecked = data + size;
    framing->overhead = 0;
    framing->state = CHUNK_DATA;
    framing->on_body(framing, (struct slice){data, size});
    return HPE_OK;
}

/* Stops after the last size line, so that what follows is known to be trailers. */
static int on_chunk_header(llhttp_t *parser)
{
    if (parser->content_length)
        return HPE_OK;
    framing_of(parser)->state = CHUNK_TRAILERS;
    return HPE_PAUSED;
}

/* Stops before each size line, whose extensions llhttp is not to see. */
static int on_chunk_complete(llhttp_t *parser)
{
    struct framing *framing = framing_of(parser);
    if (framing->state != CHUNK_DATA)
        return HPE_OK;
    framing->state = CHUNK_SIZE;
    return HPE_PAUSED;
}

static int on_message_complete(llhttp_t *parser)
{
    framing_of(parser)->complete = true;
    return HPE_PAUSED;
}

static const llhttp_settings_t settings = {.on_body = on_body,
                                           .on_chunk_header = on_chunk_header,
                                           .on_chunk_complete = on_chunk_complete,
                                           .on_message_complete = on_message_complete};

static size_t execute(struct framing *framing, struct slice input)
{
    llhttp_errno_t status = llhttp_execute(&framing->parser, input.data, input.size);
    if (status == HPE_PAUSED) {
        size_t used = (size_t)(llhttp_get_error_pos(&framing->parser) - input.data);
        llhttp_resume(&framing->parser);
        return used;
    }
    if (status != HPE_OK)
        fail(framing, llhttp_get_error_reason(&framing->parser));
    return input.size;
}

static bool read_codings(struct framing *framing, struct slice list, bool *other_coding)
{
    struct slice coding;
    if (list.size && list.data[list.size - 1] == ',') /* some read that as another coding */
        return fail(framing, "Transfer-Encoding ends in a comma");
    if (!slice_next_item(&list, &coding))
        return fail(framing, "Transfer-Encoding is empty");
    do {
        if (framing->chunked)
            return fail(framing, "chunked is not the last transfer coding");
        framing->chunked = slice_equal_nocase(coding, SLICE("chunked"));
        *other_coding |= !framing->chunked;
    } while (slice_next_item(&list, &coding));
    return true;
}

static bool read_declaration(struct framing *framing, const struct headers *headers,
                             bool is_http_1_0)
{
    bool other_coding = false;
    for (size_t i = 0; i < headers->count; i++) {
        const struct header *line = &headers->lines[i];
        if (line->kind == HEADER_TRANSFER_ENCODING &&
            !read_codings(framing, line->value, &other_coding))
            return false;
        if (line->kind != HEADER_CONTENT_LENGTH)
            continue;
        if (framing->length != LENGTH_UNKNOWN)
            return fail(framing, "Content-Length is repeated");
        if (!slice_to_number(line->value, &framing->length))
            return fail(framing, "Content-Length is not a number");
    }
    if (!framing->chunked && !other_coding)
        return true;
    if (framing->length != LENGTH_UNKNOWN)
        return fail(framing, "Content-Length and Transfer-Encoding are both present");
    if (is_http_1_0)
        return fail(framing, "HTTP/1.0 has no Transfer-Encoding");
    framing->coding_unknown = other_coding;
    return !other_coding || fail(framing, "the only transfer coding understood is chunked");
}

/* llhttp gets a made-up head, since it would refuse some valid ones. */
static void prime_parser(struct framing *framing)
{
    bool is_request = framing->kind == MESSAGE_REQUEST;
    llhttp_init(&framing->parser, is_request ? HTTP_REQUEST : HTTP_RESPONSE, &settings);
    execute(framing, is_request ? SLICE("POST / HTTP/1.1") : SLICE("HTTP/1.1 200 OK"));
    execute(framing, SLICE("\r\nTransfer-Encoding: chunked\r\n\r\n"));
}

bool framing_begin(struct framing *framing, enum message_kind kind, bool is_http_1_0,
                   const struct headers *headers)
{
    framing_free(framing);
    *framing =
        (struct framing){.on_body = framing->on_body, .length = LENGTH_UNKNOWN, .kind = kind};
    if (!read_declaration(framing, headers, is_http_1_0))
        return false;
    framing->keep_alive =
        !headers_have_token(headers, HEADER_CONNECTION, SLICE("close")) &&
        (!is_http_1_0 || headers_have_token(headers, HEADER_CONNECTION, SLICE("keep-alive")));

    if (kind == MESSAGE_RESPONSE_WITHOUT_BODY)
        framing->complete = true;
    else if (framing->chunked)
        prime_parser(framing);
    else
        framing->complete =
            !framing->length || (framing->length == LENGTH_UNKNOWN && kind == MESSAGE_REQUEST);
    return !framing->failure;
}

/* llhttp 8 refuses valid extensions, such as ";a=b;c". Nobody reads them, so they are skipped. */
static void skip_extension_byte(struct framing *framing, char byte)
{
    enum chunk_state state = framing->state;
    bool before_extension = state == CHUNK_SIZE || state == CHUNK_AFTER_SIZE;
    if (!http_is_field_value((struct slice){&byte, 1}) ||
        (before_extension && !strchr("; \t", byte)))
        fail(framing, "a chunk's size line is malformed");
    else if (before_extension)
        framing->state = byte == ';' ? CHUNK_EXTENSION : CHUNK_AFTER_SIZE;
    else if (state == CHUNK_ESCAPED)
        framing->state = CHUNK_QUOTED;
    else if (byte == '"')
        framing->state = state == CHUNK_QUOTED ? CHUNK_EXTENSION : CHUNK_QUOTED;
    else if (byte == '\\' && state == CHUNK_QUOTED)
        framing->state = CHUNK_ESCAPED;
}

static size_t collect_trailers(struct framing *framing, struct slice input)
{
    size_t used = execute(framing, slice_first(input, MAX_OVERHEAD));
    bool has_none = !framing->trailer_text.size && (input.data[0] == '\r' || input.data[0] == '\n');
    if (!has_none)
        buffer_add(&framing->trailer_text, slice_first(input, used));
    if (framing->trailer_text.size > MAX_OVERHEAD)
        fail(framing, too_much_overhead);
    return used;
}

/* Refusing a fold this late would lose a message whose body is already whole. */
static void unfold_lines(struct buffer *text)
{
    for (size_t i = 2; i < text->size; i++)
        if (text->data[i - 1] == '\n' && (text->data[i] == ' ' || text->data[i] == '\t'))
            text->data[i - 2] = text->data[i - 1] = ' ';
}

/* check_overhead() has seen to it that every line ends in CRLF. */
static bool split_trailers(struct framing *framing)
{
    unfold_lines(&framing->trailer_text);
    struct headers trailers = {};
    struct slice rest = buffer_slice(&framing->trailer_text);
    for (struct slice line; rest.size && (line = head_next_line(&rest)).size;) {
        struct header trailer;
        if (line.data[0] == ':') /* it names nothing, and is not worth a whole body */
            continue;
        if (!head_split_line(line, &trailer))
            return fail(framing, "a trailer line is not a name, a colon and a value");
        headers_append(&trailers, &framing->trailer_arena, trailer);
    }
    framing->trailers = trailers;
    return true;
}

static size_t feed_some(struct framing *framing, struct slice input)
{
    enum chunk_state state = framing->state;
    if (state == CHUNK_TRAILERS)
        return collect_trailers(framing, input);
    if (input.data[0] == '\r' && (state == CHUNK_SIZE || state == CHUNK_EXTENSION))
        framing->state = CHUNK_AFTER_LINE;
    if (framing->state >= CHUNK_AFTER_LINE)
        return execute(framing, input);
    if (state == CHUNK_SIZE && isxdigit((uint8_t)input.data[0]))
        return execute(framing, slice_first(input, 1));
    skip_extension_byte(framing, input.data[0]);
    return 1;
}

static size_t feed_unchunked(struct framing *framing, struct slice input)
{
    int64_t left = framing->length - framing->received;
    if (framing->length != LENGTH_UNKNOWN && left < (int64_t)input.size)
        input.size = (size_t)left;
    framing->received += (int64_t)input.size;
    framing->on_body(framing, input);
    framing->complete = framing->received == framing->length;
    return input.size;
}

size_t framing_feed(struct framing *framing, struct slice input)
{
    if (!input.size || framing->complete || framing->failure)
        return 0;
    if (!framing->chunked)
        return feed_unchunked(framing, input);
    framing->unchecked = input.data;
    size_t used = 0;
    while (used < input.size && !framing->complete && !framing->failure)
        used += feed_some(framing, slice_after(input, used));
    if (framing->failure || !check_overhead(framing, input.data + used) ||
        (framing->complete && !split_trailers(framing)))
        framing->complete = false;
    return used;
}

void framing_free(struct framing *framing)
{
    if (!framing->trailer_text.data)
        return;
    buffer_free(&framing->trailer_text);
    arena_free(&framing->trailer_arena);
    framing->trailers = (struct headers){};
}
