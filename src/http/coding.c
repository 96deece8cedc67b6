#include "http/coding.h"

#include "base/memory.h"

#include <limits.h>
#define ZLIB_CONST
#include <zlib.h>

enum {
    PIECE_SIZE = 128 * 1024,
    GZIP_WRAPPER = 16
};

struct decoder {
    z_stream stream;
    enum coding coding;
    struct slice unread;
    char piece[PIECE_SIZE];
    char body[];
};

static enum coding coding_named(struct slice name)
{
    if (slice_equal_nocase(name, SLICE("gzip")) || slice_equal_nocase(name, SLICE("x-gzip")))
        return CODING_GZIP;
    return slice_equal_nocase(name, SLICE("deflate")) ? CODING_DEFLATE : CODING_AS_STORED;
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
    enum coding coding = CODING_AS_STORED;
    size_t lines = 0;
    for (size_t i = 0; i < answer->count; i++) {
        if (answer->lines[i].kind == HEADER_CONTENT_ENCODING) {
            coding = coding_named(answer->lines[i].value);
            lines++;
        }
    }
    if (lines != 1 || coding == CODING_AS_STORED || accepts(&request->headers, coding))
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

struct decoder *decoder_new(enum coding coding, struct slice body)
{
    struct decoder *decoder = memory_alloc(sizeof *decoder + body.size);
    decoder->stream = (z_stream){0};
    decoder->coding = coding;
    decoder->unread = (struct slice){memcpy(decoder->body, body.data, body.size), body.size};
    int status = inflateInit2(&decoder->stream, window_bits(coding, body));
    return memory_check(status == Z_OK ? decoder : NULL);
}

enum decoder_status decoder_next(struct decoder *decoder, struct slice *piece)
{
    z_stream *stream = &decoder->stream;
    stream->next_out = (Bytef *)decoder->piece;
    stream->avail_out = PIECE_SIZE;
    stream->next_in = (const Bytef *)decoder->unread.data;
    stream->avail_in = (uInt)slice_first(decoder->unread, UINT_MAX).size;

    int status = inflate(stream, Z_NO_FLUSH);
    *piece = (struct slice){decoder->piece, PIECE_SIZE - stream->avail_out};
    decoder->unread = slice_after(decoder->unread,
                                  (size_t)((const char *)stream->next_in - decoder->unread.data));

    if (status != Z_STREAM_END)
        return status == Z_OK && (decoder->unread.size || !stream->avail_out) ? DECODER_MORE
                                                                              : DECODER_CORRUPT;
    bool has_another_member =
        decoder->coding == CODING_GZIP && slice_starts_with(decoder->unread, SLICE("\x1f\x8b"));
    return has_another_member && inflateReset(stream) == Z_OK ? DECODER_MORE : DECODER_DONE;
}

void decoder_free(struct decoder *decoder)
{
    if (decoder)
        inflateEnd(&decoder->stream);
    free(decoder);
}
