#include "http/headers.h"

#include "base/memory.h"

#include <ctype.h>
#include <sys/param.h>

enum {
    MAX_OPTIONS = 32, /* in Connection; each one costs a pass over the lines */
    SPARE_LINES = 2   /* in a copy, for the status headers that usually follow */
};

static const struct {
    struct slice name;
    enum header_kind kind;
} known_names[] = {
    {SLICE_INIT("host"), HEADER_HOST},
    {SLICE_INIT("date"), HEADER_DATE},
    {SLICE_INIT("content-type"), HEADER_CONTENT_TYPE},
    {SLICE_INIT("content-length"), HEADER_CONTENT_LENGTH},
    {SLICE_INIT("connection"), HEADER_CONNECTION},
    {SLICE_INIT("authorization"), HEADER_AUTHORIZATION},
    {SLICE_INIT("accept-encoding"), HEADER_ACCEPT_ENCODING},
    {SLICE_INIT("content-encoding"), HEADER_CONTENT_ENCODING},
    {SLICE_INIT("cookie"), HEADER_COOKIE},
    {SLICE_INIT("expect"), HEADER_EXPECT},
    {SLICE_INIT("forwarded"), HEADER_FORWARDED},
    {SLICE_INIT("http2-settings"), HEADER_OTHER_HOP_BY_HOP},
    {SLICE_INIT("idempotency-attempt"), HEADER_IDEMPOTENCY_ATTEMPT},
    {SLICE_INIT("idempotency-attempt-age"), HEADER_OTHER_HOP_BY_HOP},
    {SLICE_INIT("idempotency-record"), HEADER_IDEMPOTENCY_RECORD},
    {SLICE_INIT("idempotency-replayed"), HEADER_IDEMPOTENCY_STATUS},
    {SLICE_INIT("idempotency-status"), HEADER_IDEMPOTENCY_STATUS},
    {SLICE_INIT("idempotent-replayed"), HEADER_IDEMPOTENCY_STATUS},
    {SLICE_INIT("keep-alive"), HEADER_OTHER_HOP_BY_HOP},
    {SLICE_INIT("origin"), HEADER_ORIGIN},
    {SLICE_INIT("proxy-authenticate"), HEADER_OTHER_HOP_BY_HOP},
    {SLICE_INIT("proxy-authorization"), HEADER_OTHER_HOP_BY_HOP},
    {SLICE_INIT("proxy-connection"), HEADER_OTHER_HOP_BY_HOP},
    {SLICE_INIT("set-cookie"), HEADER_SET_COOKIE},
    {SLICE_INIT("te"), HEADER_TE},
    {SLICE_INIT("trailer"), HEADER_TRAILER},
    {SLICE_INIT("transfer-encoding"), HEADER_TRANSFER_ENCODING},
    {SLICE_INIT("upgrade"), HEADER_UPGRADE},
    {SLICE_INIT("x-forwarded-for"), HEADER_X_FORWARDED_FOR},
    {SLICE_INIT("x-forwarded-host"), HEADER_X_FORWARDED_HOST},
    {SLICE_INIT("x-forwarded-proto"), HEADER_X_FORWARDED_PROTO},
    {SLICE_INIT("x-request-id"), HEADER_X_REQUEST_ID},
};

/* In a token, this bit makes letters lower case, and turns nothing else into a letter or digit. */
static char lower_case(char byte)
{
    return (char)(byte | ('a' - 'A'));
}

/* A name's byte in lower case, with a hyphen for any punctuation. */
static char fold(char byte)
{
    char lower = lower_case(byte);
    return (char)((lower >= 'a' && lower <= 'z') || (lower >= '0' && lower <= '9') ? lower : '-');
}

static enum header_kind look_up(struct slice folded)
{
#pragma GCC unroll 64 /* so that each comparison is of a constant */
    for (size_t i = 0; i < COUNT_OF(known_names); i++)
        if (slice_equal(folded, known_names[i].name))
            return known_names[i].kind;
    return slice_starts_with(folded, SLICE("x-forwarded-")) ? HEADER_X_FORWARDED_OTHER
                                                            : HEADER_OTHER;
}

static enum header_kind kind_of_lookalike(enum header_kind real)
{
    if (real >= HEADER_X_FORWARDED_FOR && real <= HEADER_X_FORWARDED_PROTO)
        return HEADER_FORWARDING_LOOKALIKE;
    if (header_is_hop_by_hop(real) || real == HEADER_X_REQUEST_ID)
        return HEADER_OTHER_HOP_BY_HOP;
    return real == HEADER_X_FORWARDED_OTHER ? real : HEADER_OTHER;
}

enum header_kind header_kind_of(struct slice name)
{
    /* A whole array at a time, which the compiler does in a few vector instructions. */
    char folded[32], changed = 0;
    size_t size = slice_first(name, sizeof folded).size;
    memset(folded, '-', sizeof folded);
    if (size)
        memcpy(folded, name.data, size);
    for (size_t i = 0; i < sizeof folded; i++) {
        changed = (char)(changed | (fold(folded[i]) ^ lower_case(folded[i])));
        folded[i] = fold(folded[i]);
    }
    enum header_kind kind = look_up((struct slice){folded, size});
    return changed ? kind_of_lookalike(kind) : kind;
}

bool header_is_forwarding(const struct header *line)
{
    return line->kind == HEADER_FORWARDED || line->kind == HEADER_FORWARDING_LOOKALIKE ||
           (line->kind >= HEADER_X_FORWARDED_FOR && line->kind <= HEADER_X_FORWARDED_OTHER);
}

static bool passes_for(struct slice name, struct slice real)
{
    if (name.size != real.size)
        return false;
    for (size_t i = 0; i < name.size; i++)
        if (real.data[i] == '-' ? fold(name.data[i]) != '-'
                                : tolower((uint8_t)name.data[i]) != tolower((uint8_t)real.data[i]))
            return false;
    return true;
}

struct headers headers_with_room(size_t capacity, struct arena *arena)
{
    return (struct headers){arena_alloc(arena, capacity * sizeof(struct header)), 0, capacity};
}

bool header_describes_coded_bytes(const struct header *line)
{
    return line->kind == HEADER_CONTENT_ENCODING || slice_matches(line->name, SLICE("*digest")) ||
           slice_equal_nocase(line->name, SLICE("Content-MD5"));
}

void headers_remove_if(struct headers *headers, bool (*matches)(const struct header *line))
{
    size_t kept = 0;
    for (size_t i = 0; i < headers->count; i++)
        if (!matches(&headers->lines[i]))
            headers->lines[kept++] = headers->lines[i];
    headers->count = kept;
}

void headers_append(struct headers *headers, struct arena *arena, struct header line)
{
    if (headers->count == headers->capacity) {
        headers->capacity = headers->capacity ? 2 * headers->capacity : 12;
        struct header *lines = arena_alloc(arena, headers->capacity * sizeof *lines);
        if (headers->count)
            memcpy(lines, headers->lines, headers->count * sizeof *lines);
        headers->lines = lines;
    }
    headers->lines[headers->count++] = line;
}

void headers_add(struct headers *headers, struct arena *arena, struct slice name,
                 struct slice value)
{
    headers_append(headers, arena,
                   (struct header){.name = name, .value = value, .kind = header_kind_of(name)});
}

const struct header *headers_find(const struct headers *headers, enum header_kind kind)
{
    for (size_t i = 0; i < headers->count; i++)
        if (headers->lines[i].kind == kind)
            return &headers->lines[i];
    return nullptr;
}

bool headers_have_token(const struct headers *headers, enum header_kind kind, struct slice token)
{
    for (size_t i = 0; i < headers->count; i++) {
        if (headers->lines[i].kind != kind)
            continue;
        for (struct slice list = headers->lines[i].value, item; slice_next_item(&list, &item);)
            if (slice_equal_nocase(item, token))
                return true;
    }
    return false;
}

bool headers_mark_hop_by_hop(struct headers *headers, const struct headers *framing)
{
    size_t options = 0;

    for (size_t i = 0; i < framing->count; i++) {
        if (framing->lines[i].kind != HEADER_CONNECTION)
            continue;
        for (struct slice list = framing->lines[i].value, name; slice_next_item(&list, &name);) {
            if (++options > MAX_OPTIONS)
                return false;
            for (size_t j = 0; j < headers->count; j++) {
                struct header *line = &headers->lines[j];
                line->is_for_this_hop |= passes_for(line->name, name);
            }
        }
    }
    return true;
}

struct slice headers_media_type(const struct headers *headers)
{
    const struct header *line = headers_find(headers, HEADER_CONTENT_TYPE);
    struct slice value = line ? line->value : SLICE("");
    return slice_trim(slice_cut(&value, ';'));
}

struct headers headers_copy(const struct headers *headers, struct arena *arena)
{
    struct headers copy = headers_with_room(headers->count + SPARE_LINES, arena);
    copy.count = headers->count;
    for (size_t i = 0; i < copy.count; i++) {
        copy.lines[i] = headers->lines[i];
        copy.lines[i].name = arena_copy(arena, headers->lines[i].name);
        copy.lines[i].value = arena_copy(arena, headers->lines[i].value);
    }
    return copy;
}

struct headers trailers_copy(const struct headers *trailers, struct arena *arena)
{
    struct headers copy = {};
    for (size_t i = 0; i < trailers->count; i++) {
        struct header line = trailers->lines[i];
        if (line.kind != HEADER_OTHER && line.kind != HEADER_IDEMPOTENCY_RECORD)
            continue;
        line.name = arena_copy(arena, line.name);
        line.value = arena_copy(arena, line.value);
        headers_append(&copy, arena, line);
    }
    return copy;
}

void header_write(struct buffer *out, struct slice name, struct slice value)
{
    char *start = buffer_reserve(out, name.size + value.size + strlen(": \r\n"));
    char *end = mempcpy(mempcpy(start, name.data, name.size), ": ", 2);
    end = mempcpy(value.size ? mempcpy(end, value.data, value.size) : end, "\r\n", 2);
    out->size += (size_t)(end - start);
}

bool http_is_token(struct slice text)
{
    /* ASCII in rows of 32: letters, digits and !#$%&'*+-.^_`|~ */
    static const char allowed[256] = "................................"
                                     ".x.xxxxx..xx.xx.xxxxxxxxxx......"
                                     ".xxxxxxxxxxxxxxxxxxxxxxxxxx...xx"
                                     "xxxxxxxxxxxxxxxxxxxxxxxxxxx.x.x.";
    for (size_t i = 0; i < text.size; i++)
        if (allowed[(uint8_t)text.data[i]] != 'x')
            return false;
    return text.size > 0;
}

static bool is_control(char c)
{
    return (((uint8_t)c < ' ') & (c != '\t')) | (c == 0x7f);
}

bool http_is_field_value(struct slice text)
{
    /* A block at a time takes a few vector instructions. The last overlaps the one before. */
    uint8_t found[16] = {};
    if (text.size < sizeof found) {
        for (size_t i = 0; i < text.size; i++)
            if (is_control(text.data[i]))
                return false;
        return true;
    }
    for (size_t start = 0; start < text.size; start += sizeof found) {
        const char *block = text.data + MIN(start, text.size - sizeof found);
        for (size_t i = 0; i < sizeof found; i++)
            found[i] |= is_control(block[i]);
    }
    return memcmp(found, (uint8_t[sizeof found]){}, sizeof found) == 0;
}
