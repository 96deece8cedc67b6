#include "http/coding.h"

#include "base/memory.h"

#include <brotli/decode.h>
#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>
#include <zstd.h>

enum {
    PIECE_SIZE = 128 * 1024,
    SMALLEST_ROOM = 512,
    GZIP_WRAPPER = 16,
    ZSTD_WINDOW_BITS = 23 /* the 8 MiB of RFC 9659 */
};

/* A library's state, and the borrowed input that it has yet to read. */
struct stream {
    enum coding coding;
    struct slice unread;
    union {
        z_stream zlib;
        BrotliDecoderState *brotli;
        ZSTD_DCtx *zstd;
    };
};

struct decoder {
    struct stream stream;
    size_t body_size;
    char piece[PIECE_SIZE];
    char body[];
};

static enum coding coding_named(struct slice name)
{
    if (slice_equal_nocase(name, SLICE("gzip")) || slice_equal_nocase(name, SLICE("x-gzip")))
        return CODING_GZIP;
    if (slice_equal_nocase(name, SLICE("deflate")))
        return CODING_DEFLATE;
    if (slice_equal_nocase(name, SLICE("br")))
        return CODING_BROTLI;
    return slice_equal_nocase(name, SLICE("zstd")) ? CODING_ZSTD : CODING_AS_STORED;
}

/* Layered codings are left as they are. */
static enum coding only_coding(const struct headers *headers)
{
    enum coding coding = CODING_AS_STORED;
    size_t lines = 0;
    for (size_t i = 0; i < headers->count; i++) {
        if (headers->lines[i].kind == HEADER_CONTENT_ENCODING) {
            coding = coding_named(headers->lines[i].value);
            lines++;
        }
    }
    return lines == 1 ? coding : CODING_AS_STORED;
}

static bool is_zero_weight(struct slice parameters)
{
    struct slice weight = parameters;
    if (!slice_equal_nocase(slice_trim(slice_cut(&weight, '=')), SLICE("q")))
        return false;
    weight = slice_trim(weight);
    return weight.size && slice_starts_with(SLICE("0.000"), weight);
}

static bool accepts(const struct headers *headers, enum coding coding)
{
    bool accepts_any = false;
    for (size_t i = 0; i < headers->count; i++) {
        if (headers->lines[i].kind != HEADER_ACCEPT_ENCODING)
            continue;
        for (struct slice list = headers->lines[i].value, item; slice_next_item(&list, &item);) {
            struct slice name = slice_trim(slice_cut(&item, ';'));
            if (coding_named(name) == coding)
                return !is_zero_weight(item);
            accepts_any |= slice_equal(name, SLICE("*")) && !is_zero_weight(item);
        }
    }
    return accepts_any;
}

enum coding coding_to_undo(const struct headers *answer, const struct request *request)
{
    enum coding coding = only_coding(answer);
    if (coding == CODING_AS_STORED || accepts(&request->headers, coding))
        return CODING_AS_STORED;
    return coding;
}

/* Some servers send "deflate" without the zlib wrapper that the name calls for. */
static int window_bits(enum coding coding, struct slice body)
{
    if (coding == CODING_GZIP)
        return MAX_WBITS + GZIP_WRAPPER;
    const uint8_t *bytes = (const uint8_t *)body.data;
    bool wrapped =
        body.size >= 2 && (bytes[0] & 15) == Z_DEFLATED && (bytes[0] << 8 | bytes[1]) % 31 == 0;
    return wrapped ? MAX_WBITS : -MAX_WBITS;
}

static void stream_open(struct stream *stream, enum coding coding, struct slice body)
{
    *stream = (struct stream){.coding = coding, .unread = body};
    if (coding == CODING_BROTLI) {
        stream->brotli = memory_check(BrotliDecoderCreateInstance(nullptr, nullptr, nullptr));
    } else if (coding == CODING_ZSTD) {
        stream->zstd = memory_check(ZSTD_createDCtx());
        ZSTD_DCtx_setParameter(stream->zstd, ZSTD_d_windowLogMax, ZSTD_WINDOW_BITS);
    } else {
        int status = inflateInit2(&stream->zlib, window_bits(coding, body));
        memory_check(status == Z_OK ? stream : nullptr);
    }
}

static void stream_close(struct stream *stream)
{
    if (stream->coding == CODING_BROTLI)
        BrotliDecoderDestroyInstance(stream->brotli);
    else if (stream->coding == CODING_ZSTD)
        ZSTD_freeDCtx(stream->zstd);
    else
        inflateEnd(&stream->zlib);
}

/* Each of these three adds to `out` what its capacity has room for. */

static enum decoder_status read_zlib(struct stream *stream, struct buffer *out)
{
    z_stream *zlib = &stream->zlib;
    size_t room = out->capacity - out->size;
    zlib->next_out = (Bytef *)out->data + out->size;
    zlib->avail_out = (uInt)(room < PIECE_SIZE ? room : PIECE_SIZE);
    zlib->next_in = (const Bytef *)stream->unread.data;
    zlib->avail_in = (uInt)slice_first(stream->unread, UINT_MAX).size;

    int status = inflate(zlib, Z_NO_FLUSH);
    out->size = (size_t)((char *)zlib->next_out - out->data);
    stream->unread =
        slice_after(stream->unread, (size_t)((const char *)zlib->next_in - stream->unread.data));

    if (status != Z_STREAM_END)
        return status == Z_OK && (stream->unread.size || !zlib->avail_out) ? DECODER_MORE
                                                                           : DECODER_CORRUPT;
    bool has_another_member =
        stream->coding == CODING_GZIP && slice_starts_with(stream->unread, SLICE("\x1f\x8b"));
    return has_another_member && inflateReset(zlib) == Z_OK ? DECODER_MORE : DECODER_DONE;
}

static enum decoder_status read_brotli(struct stream *stream, struct buffer *out)
{
    const uint8_t *next_in = (const uint8_t *)stream->unread.data;
    uint8_t *next_out = (uint8_t *)out->data + out->size;
    size_t room = out->capacity - out->size;
    BrotliDecoderResult result = BrotliDecoderDecompressStream(stream->brotli, &stream->unread.size,
                                                               &next_in, &room, &next_out, nullptr);
    stream->unread.data = (const char *)next_in;
    out->size = out->capacity - room;
    if (result == BROTLI_DECODER_RESULT_SUCCESS)
        return DECODER_DONE;
    return result == BROTLI_DECODER_RESULT_NEEDS_MORE_OUTPUT ? DECODER_MORE : DECODER_CORRUPT;
}

static enum decoder_status read_zstd(struct stream *stream, struct buffer *out)
{
    ZSTD_inBuffer input = {stream->unread.data, stream->unread.size, 0};
    ZSTD_outBuffer output = {out->data, out->capacity, out->size};
    size_t left_of_frame = ZSTD_decompressStream(stream->zstd, &output, &input);
    stream->unread = slice_after(stream->unread, input.pos);
    out->size = output.pos;
    if (ZSTD_isError(left_of_frame))
        return DECODER_CORRUPT;
    if (stream->unread.size)
        return DECODER_MORE;
    if (!left_of_frame)
        return DECODER_DONE;
    return out->size == out->capacity ? DECODER_MORE : DECODER_CORRUPT;
}

bool coding_decode_request(const struct headers *headers, struct slice body, size_t limit,
                           struct buffer *out)
{
    enum coding coding = only_coding(headers);
    if (coding != CODING_GZIP && coding != CODING_DEFLATE)
        return false;

    struct stream stream;
    stream_open(&stream, coding, body);
    size_t start = out->size;
    enum decoder_status status = DECODER_MORE;
    while (status == DECODER_MORE && out->size - start <= limit) {
        buffer_reserve(out, SMALLEST_ROOM);
        status = read_zlib(&stream, out);
    }
    stream_close(&stream);
    return status == DECODER_DONE && !stream.unread.size && out->size - start <= limit;
}

struct decoder *decoder_new(enum coding coding, struct slice body)
{
    struct decoder *decoder = memory_alloc(sizeof *decoder + body.size);
    body.data = memcpy(decoder->body, body.data, body.size);
    decoder->body_size = body.size;
    stream_open(&decoder->stream, coding, body);
    return decoder;
}

enum decoder_status decoder_next(struct decoder *decoder, struct slice *piece)
{
    struct stream *stream = &decoder->stream;
    struct buffer out = {.data = decoder->piece, .capacity = PIECE_SIZE};
    enum decoder_status status = stream->coding == CODING_BROTLI ? read_brotli(stream, &out)
                                 : stream->coding == CODING_ZSTD ? read_zstd(stream, &out)
                                                                 : read_zlib(stream, &out);
    *piece = buffer_slice(&out);
    return status;
}

static size_t window_size(const struct decoder *decoder)
{
    if (decoder->stream.coding == CODING_ZSTD)
        return ZSTD_sizeof_DCtx(decoder->stream.zstd);
    if (decoder->stream.coding != CODING_BROTLI)
        return (size_t)1 << MAX_WBITS;
    /* The first four bits announce any window above 128 KiB (RFC 7932, 9.1). */
    unsigned first = (uint8_t)decoder->body[0];
    return (size_t)128 * 1024 << (first & 1 ? first >> 1 & 7 : 0);
}

size_t decoder_size(const struct decoder *decoder)
{
    return sizeof *decoder + decoder->body_size + window_size(decoder);
}

void decoder_free(struct decoder *decoder)
{
    if (decoder)
        stream_close(&decoder->stream);
    free(decoder);
}
