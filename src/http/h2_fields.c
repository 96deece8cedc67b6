#include "http/h2_fields.h"

#include "base/invariant.h"
#include "http/message.h"

static struct slice *pseudo_header(struct h2_head *head, struct slice name)
{
    return slice_equal(name, SLICE(":method"))      ? &head->method
           : slice_equal(name, SLICE(":scheme"))    ? &head->scheme
           : slice_equal(name, SLICE(":authority")) ? &head->authority
           : slice_equal(name, SLICE(":path"))      ? &head->path
           : slice_equal(name, SLICE(":status"))    ? &head->status
                                                    : nullptr;
}

bool h2_head_add(struct h2_head *head, struct slice name, struct slice value, size_t max_size)
{
    head->size += name.size + value.size + strlen(": \r\n");
    head->is_too_large = head->size > max_size;
    if (head->is_too_large)
        return true;
    struct slice *pseudo =
        slice_starts_with(name, SLICE(":")) ? pseudo_header(head, name) : nullptr;
    if (!(pseudo || http_is_token(name)) || !http_is_field_value(value) ||
        slice_trim(value).size != value.size)
        return false;
    value = arena_copy(&head->arena, value);
    if (pseudo)
        *pseudo = value;
    else
        headers_add(&head->headers, &head->arena, arena_copy(&head->arena, name), value);
    return true;
}

int64_t h2_head_length(const struct h2_head *head)
{
    const struct header *line = headers_find(&head->headers, HEADER_CONTENT_LENGTH);
    int64_t length;
    return line && slice_to_number(line->value, &length) ? length : LENGTH_UNKNOWN;
}

void h2_head_free(struct h2_head *head)
{
    arena_free(&head->arena);
    *head = (struct h2_head){};
}

struct h2_fields h2_fields_with_room(size_t capacity, struct arena *arena)
{
    return (struct h2_fields){arena_alloc(arena, capacity * sizeof(nghttp2_nv)), 0, capacity};
}

void h2_fields_add(struct h2_fields *fields, struct slice name, struct slice value)
{
    INVARIANT(fields->count < fields->capacity, "an HTTP/2 head has more lines than room");
    fields->lines[fields->count++] = (nghttp2_nv){(uint8_t *)name.data, (uint8_t *)value.data,
                                                  name.size, value.size, NGHTTP2_NV_FLAG_NONE};
}

/* Many people may share a connection, and how well a guess compresses would give a secret away. */
static bool is_secret(enum header_kind kind)
{
    return kind == HEADER_AUTHORIZATION || kind == HEADER_COOKIE || kind == HEADER_SET_COOKIE;
}

void h2_fields_add_line(struct h2_fields *fields, const struct header *line)
{
    h2_fields_add(fields, line->name, line->value);
    if (is_secret(line->kind))
        fields->lines[fields->count - 1].flags = NGHTTP2_NV_FLAG_NO_INDEX;
}

void h2_fields_add_forwarded(struct h2_fields *fields, const struct headers *headers)
{
    for (size_t i = 0; i < headers->count; i++)
        if (header_is_forwarded(&headers->lines[i]))
            h2_fields_add_line(fields, &headers->lines[i]);
}
