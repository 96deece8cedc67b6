#include "identity/request_view.h"

#include "base/memory.h"
#include "http/coding.h"

static enum body_format format_of(struct slice type)
{
    const struct slice suffix = SLICE("+json");
    if (slice_equal_nocase(type, SLICE("application/json")) ||
        (type.size > suffix.size &&
         slice_equal_nocase(slice_after(type, type.size - suffix.size), suffix)))
        return BODY_JSON;
    if (slice_equal_nocase(type, SLICE("application/x-www-form-urlencoded")))
        return BODY_URLENCODED;
    return slice_equal_nocase(type, SLICE("multipart/form-data")) ? BODY_MULTIPART : BODY_OTHER;
}

static void read_head(struct request_view *view)
{
    const struct headers *headers = &view->input->request->headers;
    const struct header *type = headers_find(headers, HEADER_CONTENT_TYPE);
    view->content_type = type ? type->value : SLICE("");
    view->media_type = headers_media_type(headers);
    view->format = format_of(view->media_type);
    view->opaque = nullptr;

    for (size_t i = 0; i < headers->count; i++) {
        const struct header *line = &headers->lines[i];
        if (line->kind == HEADER_CONTENT_ENCODING && !view->is_decoded && line->value.size &&
            !slice_equal_nocase(line->value, SLICE("identity")))
            view->opaque = "the body has a Content-Encoding, and is not gzip or deflate that "
                           "decodes within max_request_body";
        if (line->kind == HEADER_CONTENT_TYPE && !slice_equal(line->value, view->content_type)) {
            view->opaque = "the request has two different Content-Type lines";
            view->format = BODY_MULTIPART; /* it may be a form, and must not pass for none */
        }
    }
}

void request_view_open(struct request_view *view, const struct identity_rules *rules,
                       const struct identity_input *input, struct arena *arena)
{
    *view =
        (struct request_view){.rules = rules, .input = input, .arena = arena, .body = input->body};
    read_head(view);
}

void request_view_decode_body(struct request_view *view)
{
    view->is_decoded =
        view->opaque && coding_decode_request(&view->input->request->headers, view->body,
                                              view->input->max_decoded_size, &view->decoded);
    if (view->is_decoded) {
        view->body = buffer_slice(&view->decoded);
        read_head(view);
    }
}

void request_view_leave_body_unread(struct request_view *view)
{
    view->opaque = "it is left unread";
}

void request_view_close(struct request_view *view)
{
    buffer_free(&view->decoded);
    if (view->query_state.tried)
        form_free(&view->query);
    if (view->form_state.tried)
        form_free(&view->form);
}

static bool read_query(struct request_view *view, struct error *error)
{
    return form_read_urlencoded(&view->query, view->input->request->query, view->arena, error);
}

static bool read_form(struct request_view *view, struct error *error)
{
    struct slice body = view->body;
    if (!request_view_has_form(view))
        return true;
    if (view->opaque)
        return error_set(error, "%s", view->opaque);
    if (view->format == BODY_MULTIPART)
        return form_read_multipart(&view->form, view->content_type, body, view->bulk_key,
                                   view->arena, error);
    return form_read_urlencoded(&view->form, body, view->arena, error);
}

/* One probe for each JSON selector of the rules, so that one pass serves them all. */
static void place_probes(struct request_view *view)
{
    const struct identity_rules *rules = view->rules;
    const struct selectors *lists[] = {&rules->key, &rules->scope, &rules->caller,
                                       &rules->fingerprint, &rules->fingerprint_ignore};
    size_t room = 0;
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            room += lists[list]->items[i].kind == SELECTOR_JSON;
    if (!room)
        return;

    view->probes.items = arena_alloc(view->arena, room * sizeof *view->probes.items);
    for (size_t list = 0; list < COUNT_OF(lists); list++)
        for (size_t i = 0; i < lists[list]->count; i++)
            if (lists[list]->items[i].kind == SELECTOR_JSON)
                view->probes.items[view->probes.count++] = (struct json_probe){
                    .steps = lists[list]->items[i].steps,
                    .drop = lists[list] == &rules->fingerprint_ignore,
                };
}

static bool read_json(struct request_view *view, struct error *error)
{
    if (view->opaque)
        return error_set(error, "%s", view->opaque);
    place_probes(view);
    if (!json_read_keyed(view->body, view->probes, view->bulk_key, &view->json, view->arena, error))
        return false;
    for (size_t i = 0; i < view->probes.count; i++)
        view->json_dropped |= view->probes.items[i].drop && view->probes.items[i].value.size;
    return true;
}

static bool read_once(struct request_view *view, struct parse_state *parse_state,
                      bool (*read)(struct request_view *, struct error *))
{
    struct error error;
    if (!parse_state->tried && !read(view, &error))
        parse_state->failure = arena_copy(view->arena, slice_of(error.text)).data;
    parse_state->tried = true;
    return !parse_state->failure;
}

bool request_view_read_query(struct request_view *view)
{
    return read_once(view, &view->query_state, read_query);
}

bool request_view_read_form(struct request_view *view)
{
    return read_once(view, &view->form_state, read_form);
}

bool request_view_read_json(struct request_view *view)
{
    return read_once(view, &view->json_state, read_json);
}

const struct json_probe *request_view_probe(const struct request_view *view,
                                            const struct selector *selector)
{
    const struct json_probe *probe = view->probes.items;
    while (probe->steps.items != selector->steps.items)
        probe++;
    return probe;
}
