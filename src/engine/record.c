#include "engine/record.h"

#include "base/text.h"
#include "engine/encoding.h"

enum {
    VERSION = 2,
    MAX_METHOD = 32,
    MAX_REQUEST_ID = 200,
    CHECK_SIZE = 8
};

/* Stored: never renumber. A record with a flag that is not here is unreadable. */
enum flag {
    FLAG_SECRET = 1,
    FLAG_IN_DOUBT = 2,
    FLAG_OTHER_OWNER = 4,
    FLAG_OPERATOR_SEAL = 8,
    FLAG_FORMAT_1_DIGESTS = 16,
    FLAG_PIECES = 32,
    FLAG_MAY_ASK = 64,
    FLAG_OBSERVED = 128,
    FLAG_TWIN = 256,
    FLAG_TWIN_IS_CURRENT = 512,
    FLAG_TWIN_IN_OTHER_STORE = 1024,
    FLAG_KEYED = 2048,
    FLAG_BYTES = 4096,
    ALL_FLAGS = 8191
};

struct slice token_text(const struct token *token, struct arena *arena)
{
    return text_hex(token->bytes, TOKEN_SIZE, arena_alloc(arena, 2 * (size_t)TOKEN_SIZE));
}

/* Tells a record that was edited, or copied under another id, from another caller's. */
static void compute_check(const struct store_id *id, struct slice fields, char check[CHECK_SIZE])
{
    struct hash hash;
    hash_start(&hash, TAG_CHECK);
    hash_add_object(&hash, id, sizeof *id);
    hash_add_raw(&hash, fields);
    hash_finish(&hash, check, CHECK_SIZE);
}

static int64_t twin_flags(const struct twin *twin)
{
    return (twin->exists ? FLAG_TWIN : 0) | (twin->is_current ? FLAG_TWIN_IS_CURRENT : 0) |
           (twin->is_in_other_store ? FLAG_TWIN_IN_OTHER_STORE : 0);
}

static int64_t flags_of(const struct record *record)
{
    bool has_pieces = record->state == RECORD_DONE && record->pieces_size;
    return (record->digests.secret_id ? FLAG_SECRET : 0) | (record->in_doubt ? FLAG_IN_DOUBT : 0) |
           (record_has_other_owner(record) ? FLAG_OTHER_OWNER : 0) |
           (record->seal == SEAL_OPERATOR ? FLAG_OPERATOR_SEAL : 0) |
           (record->digests.is_format_1 ? FLAG_FORMAT_1_DIGESTS : 0) |
           (record->digests.is_keyed ? FLAG_KEYED : 0) |
           (record->digests.has_bytes ? FLAG_BYTES : 0) | (has_pieces ? FLAG_PIECES : 0) |
           twin_flags(&record->twin) | (record->may_ask ? FLAG_MAY_ASK : 0) |
           (record->is_observed ? FLAG_OBSERVED : 0);
}

static void put_request(struct buffer *out, const struct record *record)
{
    put_bytes(out, &record->digests.caller, DIGEST_SIZE);
    put_bytes(out, &record->digests.fingerprint, DIGEST_SIZE);
    put_number(out, record->created_ms);
    put_text(out, slice_first(record->method, MAX_METHOD));
    put_text(out, slice_first(record->path, RECORD_MAX_PATH));

    /* A request id that the proxy made is the attempt in hexadecimal, and is not stored twice. */
    char hex[2 * TOKEN_SIZE];
    bool is_own = slice_equal(record->request_id, text_hex(record->attempt.bytes, TOKEN_SIZE, hex));
    put_text(out, slice_first(record->request_id, is_own ? 0 : MAX_REQUEST_ID));
}

static void put_state(struct buffer *out, const struct record *record)
{
    if (record->state == RECORD_RUNNING) {
        put_number(out, record->processing_ttl_ms);
        put_number(out, record->upstream_deadline_ms);
    }
    if (record_is_done(record))
        put_number(out, record->status);
    if (record->state == RECORD_DONE) {
        put_number(out, record->answered_ms);
        put_number(out, record->body_size);
    }
}

void record_encode(const struct record *record, struct buffer *out)
{
    size_t start = out->size;
    int64_t flags = flags_of(record);
    buffer_add_byte(out, VERSION);
    put_bytes(out, &record->token, TOKEN_SIZE);
    buffer_add_byte(out, (char)record->state);
    put_number(out, record->revision);
    put_number(out, flags);
    if (flags & FLAG_SECRET)
        put_number(out, record->digests.secret_id);
    if (flags & FLAG_OTHER_OWNER)
        put_bytes(out, &record->attempt, TOKEN_SIZE);
    if (flags & FLAG_OPERATOR_SEAL)
        put_number(out, record->operator_secret_id);
    if (flags & FLAG_PIECES)
        put_number(out, record->pieces_size);
    if (flags & FLAG_TWIN)
        put_bytes(out, &record->twin.id, STORE_ID_SIZE);
    if (flags & FLAG_BYTES)
        put_bytes(out, &record->digests.bytes, DIGEST_SIZE);
    put_request(out, record);
    put_state(out, record);
    put_text(out, record->digests.caller_marks);

    char check[CHECK_SIZE];
    compute_check(&record->id, slice_after(buffer_slice(out), start), check);
    put_bytes(out, check, sizeof check);
    if (record->state == RECORD_DONE)
        buffer_add(out, record->response);
}

static bool take_secret_id(struct slice *in, uint32_t *id)
{
    int64_t number;
    bool taken = take_number(in, &number) && number <= UINT32_MAX;
    *id = (uint32_t)number;
    return taken;
}

static bool take_pieces_size(struct slice *in, struct record *record)
{
    return record->state == RECORD_DONE && take_number(in, &record->pieces_size) &&
           record->pieces_size > 0 && record->pieces_size <= INT32_MAX;
}

static bool take_flagged_fields(struct slice *in, struct record *record)
{
    int64_t flags;
    if (!take_number(in, &flags) || flags > ALL_FLAGS)
        return false;
    record->twin = (struct twin){.exists = flags & FLAG_TWIN,
                                 .is_current = flags & FLAG_TWIN_IS_CURRENT,
                                 .is_in_other_store = flags & FLAG_TWIN_IN_OTHER_STORE};
    record->digests.is_keyed = flags & FLAG_KEYED;
    record->digests.has_bytes = flags & FLAG_BYTES;
    record->in_doubt = flags & FLAG_IN_DOUBT;
    record->may_ask = flags & FLAG_MAY_ASK;
    record->is_observed = flags & FLAG_OBSERVED;
    record->seal = flags & FLAG_OPERATOR_SEAL ? SEAL_OPERATOR : SEAL_CALLER;
    record->digests.is_format_1 = flags & FLAG_FORMAT_1_DIGESTS;
    return (!(flags & FLAG_SECRET) || take_secret_id(in, &record->digests.secret_id)) &&
           (!(flags & FLAG_OTHER_OWNER) || take_bytes(in, &record->attempt, TOKEN_SIZE)) &&
           (!(flags & FLAG_OPERATOR_SEAL) || take_secret_id(in, &record->operator_secret_id)) &&
           (!(flags & FLAG_PIECES) || take_pieces_size(in, record)) &&
           (!(flags & FLAG_TWIN) || take_bytes(in, &record->twin.id, STORE_ID_SIZE)) &&
           (!(flags & FLAG_BYTES) || take_bytes(in, &record->digests.bytes, DIGEST_SIZE));
}

static bool take_ownership(struct slice *in, struct record *record)
{
    struct slice value = *in;
    uint8_t version, state;
    if (!take_bytes(in, &version, 1) || !take_bytes(in, &record->token, TOKEN_SIZE) ||
        !take_bytes(in, &state, 1))
        return false;
    record->state = state;
    record->attempt = record->token;
    if (version != 1 && (version != VERSION || !take_number(in, &record->revision)))
        return false;
    record->exact_prefix = slice_first(value, value.size - in->size);
    if (version == VERSION)
        return take_flagged_fields(in, record);
    record->seal = SEAL_NONE;
    record->digests.is_format_1 = true;
    return true;
}

static bool take_request(struct slice *in, struct record *record)
{
    if (!take_bytes(in, &record->digests.caller, DIGEST_SIZE) ||
        !take_bytes(in, &record->digests.fingerprint, DIGEST_SIZE) ||
        !take_number(in, &record->created_ms) || !take_text(in, &record->method) ||
        !take_text(in, &record->path) || !take_text(in, &record->request_id))
        return false;
    if (!record->request_id.size)
        record->request_id = text_hex(record->attempt.bytes, TOKEN_SIZE, record->attempt_text);
    return true;
}

static bool take_state(struct slice *in, struct record *record)
{
    if (record->state == RECORD_RUNNING)
        return take_number(in, &record->processing_ttl_ms) &&
               take_number(in, &record->upstream_deadline_ms);
    if (!record_is_done(record))
        return record->state == RECORD_UNKNOWN;

    int64_t status;
    if (!take_number(in, &status) || status < 200 || status > 999)
        return false;
    record->status = (int)status;
    record->answered_ms = record->created_ms;
    return record->state != RECORD_DONE || record->seal == SEAL_NONE ||
           (take_number(in, &record->answered_ms) && take_number(in, &record->body_size));
}

static bool take_summary(struct slice *in, const struct store_id *id, struct record *record)
{
    *record = (struct record){.id = *id};
    return take_ownership(in, record) && take_request(in, record) && take_state(in, record);
}

bool record_decode_summary(struct record *record, const struct store_id *id, struct slice value)
{
    return take_summary(&value, id, record);
}

static bool take_marks_and_check(struct slice *in, struct slice value, struct record *record)
{
    if (!take_text(in, &record->digests.caller_marks) ||
        record->digests.caller_marks.size % CALLER_MARK_SIZE)
        return false;
    char stored[CHECK_SIZE], computed[CHECK_SIZE];
    compute_check(&record->id, slice_first(value, value.size - in->size), computed);
    return take_bytes(in, stored, CHECK_SIZE) && memcmp(stored, computed, CHECK_SIZE) == 0;
}

bool record_decode(struct record *record, const struct store_id *id, struct slice value)
{
    struct slice rest = value;
    if (!take_summary(&rest, id, record) ||
        (record->seal != SEAL_NONE && !take_marks_and_check(&rest, value, record)))
        return false;
    record->response = rest;
    return (record->state == RECORD_DONE && !record->pieces_size) || !rest.size;
}

enum record_state record_effective_state(const struct record *record, int64_t remaining_ms)
{
    bool lapsed = record->state == RECORD_RUNNING && record_lapsed_ms(record, remaining_ms) >= 0;
    return lapsed ? RECORD_UNKNOWN : record->state;
}
