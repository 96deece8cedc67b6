/* A request or a response is read alike however its bytes arrive, and one that is accepted has one
 * length and nothing that could end a line. */
#include "fuzz.h"

#include "base/memory.h"
#include "http/framing.h"
#include "http/head.h"
#include "http/start_line.h"

struct reading {
    struct framing framing;
    struct buffer body;
    size_t used;
    bool refused;
};

static void on_body(struct framing *framing, struct slice piece)
{
    buffer_add(&CONTAINER_OF(framing, struct reading, framing)->body, piece);
}

static bool is_one_word(struct slice text)
{
    return http_is_field_value(text) && !fuzz_holds(text, ' ') && !fuzz_holds(text, '\t');
}

static bool read_first_line(struct slice line, enum message_kind kind, bool *is_http_1_0)
{
    struct request request = {};
    struct response response = {};
    if (kind != MESSAGE_REQUEST) {
        if (!status_line_parse(line, &response, is_http_1_0))
            return false;
        REQUIRE(response.status >= 100 && response.status <= 999);
        REQUIRE(http_is_field_value(response.reason));
        return true;
    }
    if (request_line_parse(line, &request, is_http_1_0) != REQUEST_LINE_OK)
        return false;
    REQUIRE(http_is_token(request.method) && request.target.size && is_one_word(request.target));
    REQUIRE(!fuzz_holds(request.path, '?'));
    return true;
}

static bool read_head(struct framing *framing, struct slice head, enum message_kind kind,
                      struct arena *arena)
{
    bool is_http_1_0;
    struct headers headers = {};
    if (!read_first_line(head_next_line(&head), kind, &is_http_1_0))
        return false;
    for (struct slice rest = head, line; rest.size && (line = head_next_line(&rest)).size;) {
        struct header header;
        if (!(kind == MESSAGE_REQUEST ? head_split_line : head_split_response_line)(line, &header))
            return false;
        headers_append(&headers, arena, header);
    }
    if (!framing_begin(framing, kind, is_http_1_0, &headers))
        return false;

    size_t lengths = 0;
    for (const struct header *line = headers.lines; headers.count--; line++) {
        REQUIRE(http_is_field_value(line->value));
        if (line->kind == HEADER_HOST && authority_is_valid(line->value))
            REQUIRE(is_one_word(line->value) && !fuzz_holds(line->value, '/'));
        lengths += line->kind == HEADER_CONTENT_LENGTH;
    }
    REQUIRE(lengths + framing->chunked <= 1);
    return true;
}

static void read_message(struct reading *reading, struct slice input, enum message_kind kind,
                         size_t step, struct arena *arena)
{
    struct framing *framing = &reading->framing;
    enum head_status status = HEAD_INCOMPLETE;
    *reading = (struct reading){.framing.on_body = on_body};
    for (size_t arrived = 0; status == HEAD_INCOMPLETE && arrived < input.size;)
        status = head_scan(slice_first(input, arrived += step), &reading->used);
    reading->refused = status != HEAD_COMPLETE ||
                       !read_head(framing, slice_first(input, reading->used), kind, arena);
    while (!reading->refused && !framing->complete && reading->used < input.size) {
        reading->used +=
            framing_feed(framing, slice_first(slice_after(input, reading->used), step));
        reading->refused = framing->failure;
    }
}

static bool have_same_trailers(const struct framing *one, const struct framing *other)
{
    const struct headers *a = framing_trailers(one), *b = framing_trailers(other);
    bool same = a->count == b->count;
    for (size_t i = 0; same && i < a->count; i++) {
        REQUIRE(http_is_token(a->lines[i].name) && http_is_field_value(a->lines[i].value));
        same = slice_equal(a->lines[i].name, b->lines[i].name) &&
               slice_equal(a->lines[i].value, b->lines[i].value);
    }
    return same;
}

static void fuzz(struct slice input, struct arena *arena)
{
    for (enum message_kind kind = MESSAGE_REQUEST; kind <= MESSAGE_RESPONSE_WITHOUT_BODY; kind++) {
        struct reading whole, split;
        read_message(&whole, input, kind, input.size, arena);
        read_message(&split, input, kind, 1 + input.size % 5, arena);
        REQUIRE(whole.refused == split.refused);
        if (!whole.refused) {
            REQUIRE(whole.used == split.used && whole.framing.complete == split.framing.complete);
            REQUIRE(slice_equal(buffer_slice(&whole.body), buffer_slice(&split.body)));
            REQUIRE(have_same_trailers(&whole.framing, &split.framing));
            if (kind == MESSAGE_RESPONSE_WITHOUT_BODY)
                REQUIRE(whole.framing.complete && !whole.body.size);
            else if (whole.framing.complete && whole.framing.length != LENGTH_UNKNOWN)
                REQUIRE((int64_t)whole.body.size == whole.framing.length);
        }
        framing_free(&whole.framing);
        framing_free(&split.framing);
        buffer_free(&whole.body);
        buffer_free(&split.body);
    }
}
