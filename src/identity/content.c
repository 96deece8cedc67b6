#include "identity/content.h"

static bool is_ignored(const struct selectors *ignored, enum selector_kind kind, struct slice name)
{
    for (size_t i = 0; i < ignored->count; i++)
        if (ignored->items[i].kind == kind && slice_equal(ignored->items[i].name, name))
            return true;
    return false;
}

/* `kind` is that of the selectors that name this form's fields. */
static void hash_form(const struct request_view *view, const struct form *form,
                      enum selector_kind kind, enum content_extent extent, struct hash *hash)
{
    hash_add_byte(hash, form->multipart ? TAG_MULTIPART : TAG_FORM);
    for (size_t i = 0; i < form->fields.count; i++) {
        if (extent == CONTENT_LESS_IGNORED &&
            is_ignored(&view->rules->fingerprint_ignore, kind, form_name(form, i)))
            continue;
        hash_add_byte(hash, TAG_VALUE);
        form_hash_field(form, i, hash);
    }
    hash_add_byte(hash, 0);
}

void content_hash_query(struct request_view *view, enum content_extent extent, struct hash *hash)
{
    struct slice query = view->input->request->query;
    if (!query.size || (request_view_read_query(view) && !view->query.bad_escape)) {
        hash_form(view, &view->query, SELECTOR_PARAMETER, extent, hash);
    } else {
        hash_add_byte(hash, TAG_BYTES);
        hash_add(hash, query);
    }
}

static void hash_lines(const struct headers *headers, enum header_kind kind, struct hash *hash)
{
    for (size_t i = 0; i < headers->count; i++) {
        if (headers->lines[i].kind != kind)
            continue;
        hash_add_byte(hash, TAG_HEADER);
        hash_add_lower(hash, headers->lines[i].name);
        hash_add(hash, headers->lines[i].value);
    }
}

/* With the header lines that would be needed to make sense of the bytes. */
static void hash_unread_body(const struct request_view *view, struct hash *hash)
{
    if (view->body.size && (view->opaque || view->format == BODY_MULTIPART)) {
        if (!view->is_decoded)
            hash_lines(&view->input->request->headers, HEADER_CONTENT_ENCODING, hash);
        hash_lines(&view->input->request->headers, HEADER_CONTENT_TYPE, hash);
    }
    hash_add_byte(hash, TAG_BYTES);
    hash_add(hash, view->body);
}

/* Under a type of no known format, only an ignored value shows that JSON is what is meant. */
static bool is_compared_as_json(struct request_view *view, enum content_extent extent)
{
    if (view->format == BODY_JSON)
        return request_view_read_json(view);
    return view->format == BODY_OTHER && extent == CONTENT_LESS_IGNORED &&
           selectors_have(&view->rules->fingerprint_ignore, SELECTOR_JSON) &&
           request_view_read_json(view) && view->json_dropped;
}

void content_hash_body(struct request_view *view, enum content_extent extent, struct hash *hash)
{
    if (request_view_has_form(view) && request_view_read_form(view) && !view->form.bad_escape) {
        hash_form(view, &view->form, SELECTOR_FORM, extent, hash);
    } else if (view->body.size && is_compared_as_json(view, extent)) {
        struct slice json = view->json;
        struct error none; /* it was read before */
        if (extent == CONTENT_WHOLE && view->json_dropped)
            json_read(view->body, (struct json_probes){}, &json, view->arena, &none);
        hash_add_byte(hash, TAG_JSON);
        hash_add(hash, json);
    } else {
        hash_unread_body(view, hash);
    }
}

void content_hash_unread(struct request_view *view, struct hash *hash)
{
    if (view->query_state.failure)
        content_hash_query(view, CONTENT_WHOLE, hash);
    hash_unread_body(view, hash);
}
