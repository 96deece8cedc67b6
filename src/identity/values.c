#include "identity/values.h"

#include "base/text.h"
#include "identity/content.h"
#include "identity/cookie.h"

static struct slice digest_in_hex(const uint8_t digest[HASH_SIZE], struct arena *arena)
{
    return text_hex(digest, HASH_SIZE, arena_alloc(arena, (size_t)2 * HASH_SIZE));
}

static struct slice digest_of(struct request_view *view,
                              void (*add)(struct request_view *, enum content_extent,
                                          struct hash *))
{
    struct hash hash;
    uint8_t digest[HASH_SIZE];
    hash_start(&hash, TAG_VALUE);
    add(view, CONTENT_WHOLE, &hash);
    hash_finish(&hash, digest, sizeof digest);
    return digest_in_hex(digest, view->arena);
}

/* For the selectors without a name. Empty if there is no value. */
static struct slice only_value(struct request_view *view, enum selector_kind kind)
{
    const struct request *request = view->input->request;
    if (kind == SELECTOR_METHOD) /* some servers take `post` for POST */
        return arena_convert(view->arena, request->method, ascii_upper);
    if (kind == SELECTOR_PATH)
        return view->input->normal_path;
    if (kind == SELECTOR_HOST)
        return arena_convert(view->arena, request_host_name(request), ascii_lower);
    if (kind == SELECTOR_TLS_CLIENT && request->peer.has_certificate)
        return digest_in_hex(request->peer.certificate_digest, view->arena);
    if (kind == SELECTOR_USER && view->input->user)
        return digest_in_hex(view->input->user->bytes, view->arena);
    if (kind == SELECTOR_QUERY && request->query.size)
        return digest_of(view, content_hash_query);
    if (kind == SELECTOR_BODY && view->body.size)
        return digest_of(view, content_hash_body);
    return (struct slice){};
}

static bool open_json(struct values *values, struct request_view *view, struct error *error)
{
    if (!request_view_read_json(view))
        return error_set(error, "%s", view->json_state.failure);
    const struct json_probe *probe = request_view_probe(view, values->selector);
    if (probe->ambiguous)
        return error_set(error, "the JSON body has that member, or one around it, twice with "
                                "different values");
    return !probe->value.size || slice_equal(probe->value, SLICE("null")) ||
           json_read(probe->value, (struct json_probes){}, &values->rest, view->arena, error);
}

bool values_open(struct values *values, struct request_view *view, const struct selector *selector,
                 struct error *error)
{
    *values = (struct values){.view = view, .selector = selector};
    switch (selector->kind) {
    case SELECTOR_PARAMETER:
        values->form = &view->query;
        return request_view_read_query(view) || error_set(error, "%s", view->query_state.failure);
    case SELECTOR_FORM:
        values->form = &view->form;
        return !view->body.size || request_view_read_form(view) ||
               error_set(error, "%s", view->form_state.failure);
    case SELECTOR_JSON:
        return !view->body.size || open_json(values, view, error);
    default:
        values->rest = only_value(view, selector->kind);
        return true;
    }
}

static const struct header *next_line(struct values *values)
{
    const struct headers *headers = &values->view->input->request->headers;
    return values->position < headers->count ? &headers->lines[values->position++] : nullptr;
}

static bool next_header(struct values *values, struct slice *value)
{
    for (const struct header *line; (line = next_line(values));)
        if (selector_matches_header(values->selector, line->name)) {
            *value = line->value;
            return true;
        }
    return false;
}

static bool next_cookie_in_line(struct values *values, struct slice *value)
{
    for (struct cookie cookie; cookie_next(&values->rest, &cookie);)
        if (slice_equal(cookie.name, values->selector->name)) {
            *value = cookie_take_whole_value(&values->rest, cookie.value);
            return true;
        }
    return false;
}

static bool next_cookie(struct values *values, struct slice *value)
{
    while (!next_cookie_in_line(values, value)) {
        const struct header *line = next_line(values);
        if (!line)
            return false;
        if (line->kind == HEADER_COOKIE)
            values->rest = line->value;
    }
    return true;
}

static bool next_field(struct values *values, struct slice *value)
{
    while (values->position < values->form->fields.count) {
        size_t index = values->position++;
        if (slice_equal(form_name(values->form, index), values->selector->name)) {
            *value = form_value(values->form, index);
            return true;
        }
    }
    return false;
}

bool values_next(struct values *values, struct slice *value)
{
    if (values->form)
        return next_field(values, value);
    if (values->selector->kind == SELECTOR_HEADER)
        return next_header(values, value);
    if (values->selector->kind == SELECTOR_COOKIE)
        return next_cookie(values, value);
    *value = values->rest;
    values->rest.size = 0;
    return value->size > 0;
}
