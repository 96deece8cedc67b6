#include "engine/record.h"

#include "base/text.h"

enum {
    MAX_METHOD = 32,
    MAX_REQUEST_ID = 200
};

/* Seven bits a byte, least significant first. */
static void put_number(struct buffer *out, int64_t number)
{
    uint64_t rest = (uint64_t)number;
    for (; rest >= 0x80; rest >>= 7)
        buffer_add_byte(out, (char)(rest | 0x80));
    buffer_add_byte(out, (char)rest);
}

static void put_text(struct buffer *out, struct slice text)
{
    put_number(out, (int64_t)text.size);
    buffer_add(out, text);
}

static void put_bytes(struct buffer *out, const void *bytes, size_t size)
{
    buffer_add(out, (struct slice){bytes, size});
}

void record_encode(const struct record *record, struct buffer *out)
{
    buffer_add_byte(out, RECORD_VERSION);
    put_bytes(out, &record->token, sizeof record->token);
    buffer_add_byte(out, (char)record->state);
    put_bytes(out, &record->caller, sizeof record->caller);
    put_bytes(out, &record->fingerprint, sizeof record->fingerprint);
    put_number(out, record->created_ms);
    put_text(out, slice_first(record->method, MAX_METHOD));
    put_text(out, slice_first(record->path, RECORD_MAX_PATH));

    /* A request id that the proxy made is the token in hexadecimal, and is not stored twice. */
    char hex[2 * TOKEN_SIZE];
    bool is_token = slice_equal(record->request_id, text_hex(record->token.bytes, TOKEN_SIZE, hex));
    put_text(out, slice_first(record->request_id, is_token ? 0 : MAX_REQUEST_ID));

    if (record->state == RECORD_RUNNING) {
        put_number(out, record->blocked_ms);
        put_number(out, record->patience_ms);
    }
    if (record->state == RECORD_DONE || record->state == RECORD_DONE_NOT_STORED)
        put_number(out, record->status);
    if (record->state == RECORD_DONE) {
        put_text(out, record->reason);
        put_text(out, record->header_lines);
        buffer_add(out, record->body);
    }
}

static bool take_bytes(struct slice *in, void *bytes, size_t size)
{
    if (in->size < size)
        return false;
    memcpy(bytes, in->data, size);
    *in = slice_after(*in, size);
    return true;
}

static bool take_number(struct slice *in, int64_t *number)
{
    uint8_t byte;
    *number = 0;
    for (int shift = 0; shift < 63 && take_bytes(in, &byte, 1); shift += 7) {
        *number |= (int64_t)(byte & 0x7f) << shift;
        if (byte < 0x80)
            return true;
    }
    return false;
}

static bool take_text(struct slice *in, struct slice *text)
{
    int64_t size;
    if (!take_number(in, &size) || (uint64_t)size > in->size)
        return false;
    *text = slice_first(*in, (size_t)size);
    *in = slice_after(*in, text->size);
    return true;
}

static bool take_summary(struct slice *in, struct record *record)
{
    uint8_t version, state;
    *record = (struct record){0};
    if (!take_bytes(in, &version, 1) || version != RECORD_VERSION ||
        !take_bytes(in, &record->token, sizeof record->token) || !take_bytes(in, &state, 1) ||
        !take_bytes(in, &record->caller, sizeof record->caller) ||
        !take_bytes(in, &record->fingerprint, sizeof record->fingerprint) ||
        !take_number(in, &record->created_ms) || !take_text(in, &record->method) ||
        !take_text(in, &record->path) || !take_text(in, &record->request_id))
        return false;
    if (!record->request_id.size)
        record->request_id = text_hex(record->token.bytes, TOKEN_SIZE, record->token_text);

    int64_t status;
    record->state = state;
    switch (record->state) {
    case RECORD_RUNNING:
        return take_number(in, &record->blocked_ms) && take_number(in, &record->patience_ms);
    case RECORD_DONE:
    case RECORD_DONE_NOT_STORED:
        if (!take_number(in, &status) || status < 200 || status > 999)
            return false;
        record->status = (int)status;
        return true;
    case RECORD_UNKNOWN:
        return true;
    }
    return false;
}

bool record_decode_summary(struct record *record, struct slice value)
{
    return take_summary(&value, record);
}

/* Whatever a store holds, it must not be able to bend a reply's framing. */
static bool are_header_lines(struct slice lines)
{
    for (struct slice name, value; record_next_header_line(&lines, &name, &value);)
        if (!http_is_token(name) || !http_is_field_value(value))
            return false;
    return true;
}

bool record_decode(struct record *record, struct slice value)
{
    if (!take_summary(&value, record))
        return false;
    if (record->state != RECORD_DONE)
        return value.size == 0;
    if (!take_text(&value, &record->reason) || !take_text(&value, &record->header_lines))
        return false;
    record->body = value;
    return http_is_field_value(record->reason) && are_header_lines(record->header_lines);
}

void record_add_header_line(struct buffer *header_lines, const struct header *header)
{
    buffer_add(header_lines, header->name);
    buffer_add_byte(header_lines, ':');
    buffer_add(header_lines, header->value);
    buffer_add_byte(header_lines, '\n');
}

bool record_next_header_line(struct slice *header_lines, struct slice *name, struct slice *value)
{
    if (!header_lines->size)
        return false;
    *value = slice_cut(header_lines, '\n');
    *name = slice_cut(value, ':');
    return true;
}

enum record_state record_effective_state(const struct record *record, int64_t remaining_ms)
{
    bool lapsed = record->state == RECORD_RUNNING && record_lapsed_ms(record, remaining_ms) >= 0;
    return lapsed ? RECORD_UNKNOWN : record->state;
}
