#include "identity/digest.h"

#include "identity/content.h"
#include "identity/values.h"

#include <stdlib.h>

struct chosen_line {
    struct slice name; /* with hyphens */
    const struct header *line;
};

static int compare_lines(const void *left, const void *right)
{
    const struct chosen_line *a = left, *b = right;
    if (a->name.size != b->name.size)
        return a->name.size < b->name.size ? -1 : 1;
    for (size_t i = 0; i < a->name.size; i++)
        if (ascii_lower(a->name.data[i]) != ascii_lower(b->name.data[i]))
            return ascii_lower(a->name.data[i]) - ascii_lower(b->name.data[i]);
    return (a->line > b->line) - (a->line < b->line);
}

/* Each line that any of the selectors matches, once, under its own name and not the pattern's. */
static void hash_header_lines(struct request_view *view, const struct selector *selectors,
                              size_t count, struct hash *hash)
{
    const struct headers *headers = &view->input->request->headers;
    struct chosen_line *chosen = arena_alloc(view->arena, headers->count * sizeof *chosen);
    size_t chosen_count = 0;
    for (size_t i = 0; i < headers->count; i++) {
        struct slice name = headers->lines[i].name;
        if (memchr(name.data, '_', name.size))
            name = arena_convert(view->arena, name, selector_hyphen);
        size_t match = 0;
        while (match < count && !selector_matches_header(&selectors[match], name))
            match++;
        if (match < count)
            chosen[chosen_count++] = (struct chosen_line){name, &headers->lines[i]};
    }
    if (chosen_count > 1)
        qsort(chosen, chosen_count, sizeof *chosen, compare_lines);
    for (size_t i = 0; i < chosen_count; i++) {
        hash_add_byte(hash, SELECTOR_HEADER);
        hash_add_lower(hash, chosen[i].line->name);
        hash_add(hash, chosen[i].line->value);
    }
}

static void hash_request(struct request_view *view, struct hash *hash)
{
    const struct request *request = view->input->request;
    hash_add_byte(hash, SELECTOR_REQUEST);
    hash_add(hash, request->method);
    hash_add(hash, request->path);
    content_hash_query(view, CONTENT_LESS_IGNORED, hash);
    hash_add_lower(hash, view->media_type);
    content_hash_body(view, CONTENT_LESS_IGNORED, hash);
}

/* An absent value adds nothing, so a selector that finds nothing changes no hash. */
static bool hash_values(struct request_view *view, const struct selector *selector,
                        struct hash *hash, struct error *error)
{
    struct values values;
    if (!values_open(&values, view, selector, error))
        return error_set(error, "%.*s cannot be read: %s", SLICE_ARGS(selector->text), error->text);
    for (struct slice value; values_next(&values, &value);) {
        hash_add_byte(hash, selector->kind);
        hash_add(hash, selector->name);
        hash_add(hash, value);
    }
    return true;
}

/* Goes through the whole list, and returns false if some selector could not be read. */
static bool hash_selectors(struct request_view *view, const struct selectors *list,
                           struct hash *hash, struct error *error)
{
    bool all_read = true;
    for (size_t i = 0, taken; i < list->count; i += taken) {
        const struct selector *selector = &list->items[i];
        taken = 1;
        if (selector->kind == SELECTOR_HEADER) {
            while (i + taken < list->count && selector[taken].kind == SELECTOR_HEADER)
                taken++;
            hash_header_lines(view, selector, taken, hash);
        } else if (selector->kind == SELECTOR_REQUEST) {
            hash_request(view, hash);
        } else if (!hash_values(view, selector, hash, error)) {
            all_read = false;
        }
    }
    return all_read;
}

bool digest_key(struct request_view *view, struct slices key_parts, struct sha256 *digest,
                struct error *error)
{
    struct hash hash;
    hash_start(&hash, view->input->is_observed ? TAG_OBSERVED_ID : TAG_ID);
    for (size_t i = 0; i < key_parts.count; i++) {
        hash_add_byte(&hash, TAG_KEY);
        hash_add(&hash, key_parts.items[i]);
    }
    if (!hash_selectors(view, &view->rules->scope, &hash, error))
        return error_set(error, "the key's scope is unclear, as %s", error->text);
    hash_finish(&hash, digest, sizeof *digest);
    return true;
}

struct sha256 digest_list(struct request_view *view, enum hash_tag tag,
                          const struct selectors *list, const struct store_id *id)
{
    struct hash hash;
    struct sha256 digest;
    struct error unused;
    hash_start(&hash, tag);
    hash.bulk_key = view->bulk_key;
    hash_add_object(&hash, id, sizeof *id);
    if (!hash_selectors(view, list, &hash, &unused))
        content_hash_unread(view, &hash);
    hash_finish(&hash, &digest, sizeof digest);
    return digest;
}
