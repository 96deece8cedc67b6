#include "engine/seal.h"

#include "base/freelist.h"
#include "engine/encoding.h"
#include "identity/cipher.h"

#include <limits.h>
#include <sys/param.h>

enum {
    LONGEST_LENGTHS = 6 /* of the reason and of the lines, as they are encoded */
};

struct sealer {
    struct pieces pieces;
    struct sha256 key;
    struct buffer head;
    struct slice body;

    EVP_CIPHER_CTX *context;
    size_t offset; /* how much of head, body and tag has been made */
    char tag[CIPHER_TAG_SIZE];
};

/* Each record has a key of its own, so one nonce serves. The key also vouches for the fields that
 * decide who gets which status: change one, and the response does not open. */
static struct sha256 derive_key(const struct record *record, const struct sha256 *key)
{
    struct hash hash;
    struct sha256 record_key;
    hash_start_keyed(&hash, TAG_SEAL, key);
    hash_add_object(&hash, &record->id, sizeof record->id);
    hash_add_object(&hash, &record->token, sizeof record->token);
    hash_add_object(&hash, &record->digests.caller, DIGEST_SIZE);
    hash_add_object(&hash, &record->digests.fingerprint, DIGEST_SIZE);
    hash_add_number(&hash, (size_t)record->status);
    hash_add_byte(&hash, record->in_doubt);
    hash_finish(&hash, &record_key, sizeof record_key);
    return record_key;
}

static size_t size_of_lines(const struct headers *headers)
{
    size_t size = 0;
    for (size_t i = 0; i < headers->count; i++)
        size += headers->lines[i].name.size + headers->lines[i].value.size + strlen(":\n");
    return size;
}

/* Any trailers follow the header lines, after an empty one. */
static size_t size_of_all_lines(const struct stored_response *response)
{
    return size_of_lines(&response->headers) +
           (response->trailers.count ? 1 + size_of_lines(&response->trailers) : 0);
}

bool seal_needs_pieces(const struct stored_response *response)
{
    size_t head_size = LONGEST_LENGTHS + response->reason.size + size_of_all_lines(response);
    return head_size + response->body.size + CIPHER_TAG_SIZE > LARGEST_INLINE_RESPONSE;
}

static void put_lines(struct buffer *out, const struct headers *headers)
{
    for (size_t i = 0; i < headers->count; i++) {
        buffer_add(out, headers->lines[i].name);
        buffer_add_byte(out, ':');
        buffer_add(out, headers->lines[i].value);
        buffer_add_byte(out, '\n');
    }
}

static void put_head(struct buffer *out, const struct stored_response *response)
{
    put_text(out, response->reason);
    put_number(out, (int64_t)size_of_all_lines(response));
    put_lines(out, &response->headers);
    if (response->trailers.count)
        buffer_add_byte(out, '\n');
    put_lines(out, &response->trailers);
}

/* The part of `bytes` from `start` to `end`, if they themselves begin at `base`. */
static struct slice overlap(struct slice bytes, size_t base, size_t start, size_t end)
{
    size_t from = MAX(start, base), to = MIN(end, base + bytes.size);
    return from < to ? (struct slice){bytes.data + (from - base), to - from} : (struct slice){};
}

/* Appends the sealed response from where it has got to, up to `end`. */
static void seal_up_to(struct sealer *sealer, size_t end, struct buffer *out)
{
    size_t start = sealer->offset, tag_offset = sealer->head.size + sealer->body.size;
    struct slice head = overlap(buffer_slice(&sealer->head), 0, start, end);
    struct slice body = overlap(sealer->body, sealer->head.size, start, end);
    if (!start) {
        cipher_end(sealer->context);
        sealer->context = cipher_start(&sealer->key, true);
    }
    buffer_presize(out, out->size + end - start);
    cipher_run(sealer->context, head, out->data + out->size);
    cipher_run(sealer->context, body, out->data + out->size + head.size);
    out->size += head.size + body.size;
    if (start <= tag_offset && tag_offset < end)
        cipher_make_tag(sealer->context, sealer->tag);
    buffer_add(out, overlap((struct slice){sealer->tag, CIPHER_TAG_SIZE}, tag_offset, start, end));
    sealer->offset = end;
}

struct sealer *seal_record(const struct record *record, const struct stored_response *response,
                           const struct sha256 *key, struct buffer *out)
{
    struct sealer *sealer = freelist_alloc(sizeof *sealer);
    *sealer = (struct sealer){.key = derive_key(record, key), .body = response->body};
    put_head(&sealer->head, response);
    size_t size = sealer->head.size + sealer->body.size + CIPHER_TAG_SIZE;

    struct record done = *record;
    done.state = RECORD_DONE;
    done.body_size = (int64_t)response->body.size;
    done.response = (struct slice){};
    done.pieces_size = seal_needs_pieces(response) ? (int64_t)size : 0;
    record_encode(&done, out);
    sealer->pieces = pieces_of(&done);
    if (done.pieces_size)
        return sealer;
    seal_up_to(sealer, size, out);
    sealer_free(sealer);
    return nullptr;
}

const struct pieces *sealer_pieces(const struct sealer *sealer)
{
    return &sealer->pieces;
}

void sealer_add_piece(struct sealer *sealer, size_t number, struct buffer *out)
{
    size_t start = number * PIECE_SIZE;
    /* The same key meets the same bytes again, which gives nothing away. */
    if (start < sealer->offset)
        sealer->offset = 0;
    buffer_add(out, PIECE_MARK);
    for (size_t size = out->size; sealer->offset <= start;) {
        out->size = size;
        seal_up_to(sealer, MIN(sealer->offset + PIECE_SIZE, sealer->pieces.size), out);
    }
}

void sealer_free(struct sealer *sealer)
{
    if (!sealer)
        return;
    cipher_end(sealer->context);
    buffer_free(&sealer->head);
    freelist_free(sealer);
}

/* `out` has room for `sealed`, and may be the same place. */
static bool decrypt(const struct sha256 *key, struct slice sealed, char *out, struct slice *plain)
{
    if (sealed.size < CIPHER_TAG_SIZE || sealed.size > INT_MAX)
        return false;
    sealed.size -= CIPHER_TAG_SIZE;
    *plain = (struct slice){out, sealed.size};

    EVP_CIPHER_CTX *context = cipher_start(key, false);
    cipher_run(context, sealed, out);
    bool is_intact = cipher_check_tag(context, sealed.data + sealed.size);
    cipher_end(context);
    return is_intact;
}

/* Whatever a store holds, it must not be able to bend a reply's framing. */
static bool take_response(struct slice in, struct stored_response *response, struct arena *arena)
{
    struct slice lines;
    *response = (struct stored_response){};
    if (!take_text(&in, &response->reason) || !http_is_field_value(response->reason) ||
        !take_text(&in, &lines))
        return false;
    response->body = in;
    for (struct headers *section = &response->headers; lines.size;) {
        struct slice value = slice_cut(&lines, '\n'), name = slice_cut(&value, ':');
        if (!name.size && !value.size)
            section = &response->trailers;
        else if (http_is_token(name) && http_is_field_value(value))
            headers_add(section, arena, name, value);
        else
            return false;
    }
    return true;
}

bool seal_find_key(const struct record *record, const struct sha256 *caller_key,
                   const struct secrets *secrets, struct sha256 *response_key)
{
    const struct sha256 *key = caller_key;
    if (record->seal == SEAL_OPERATOR) {
        const struct secret *secret = secrets_find(secrets, record->operator_secret_id);
        key = secret ? &secret->key : nullptr;
    }
    if (key)
        *response_key = derive_key(record, key);
    return key != nullptr;
}

bool seal_open(const struct record *record, const struct sha256 *caller_key,
               const struct secrets *secrets, struct stored_response *response, struct arena *arena)
{
    if (record->seal == SEAL_NONE)
        return take_response(record->response, response, arena);
    struct sha256 key;
    struct slice plain;
    return seal_find_key(record, caller_key, secrets, &key) &&
           decrypt(&key, record->response, arena_alloc(arena, record->response.size), &plain) &&
           take_response(plain, response, arena);
}

bool seal_open_pieces(const struct sha256 *response_key, struct buffer *sealed,
                      struct stored_response *response, struct arena *arena)
{
    struct slice plain;
    return decrypt(response_key, buffer_slice(sealed), sealed->data, &plain) &&
           take_response(plain, response, arena);
}
