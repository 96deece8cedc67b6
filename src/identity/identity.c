#include "identity/identity.h"

#include "identity/content.h"
#include "identity/key.h"
#include "identity/values.h"

#include <stdlib.h>

enum {
    SCRATCH_WORDS = 512 /* enough that a small request allocates nothing */
};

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

/* A scope that cannot be read is refused: any guess might give a retry a record of its own. */
static bool compute_id(struct request_view *view, struct slices key_parts, struct store_id *id,
                       struct error *error)
{
    struct hash hash;
    hash_start(&hash, TAG_ID);
    for (size_t i = 0; i < key_parts.count; i++) {
        hash_add_byte(&hash, TAG_KEY);
        hash_add(&hash, key_parts.items[i]);
    }
    if (!hash_selectors(view, &view->rules->scope, &hash, error))
        return error_set(error, "the key's scope is unclear, as %s", error->text);
    hash_finish(&hash, id->bytes, sizeof id->bytes);
    return true;
}

/* The id salts the digest, so that the store does not show which records share a credential.
 * Where a selector cannot be read, only the same bytes compare equal. */
static void compute_digest(struct request_view *view, enum hash_tag tag,
                           const struct selectors *list, const struct store_id *id,
                           struct digest *digest)
{
    struct hash hash;
    struct error unused;
    hash_start(&hash, tag);
    hash_add_raw(&hash, (struct slice){(const char *)id->bytes, sizeof id->bytes});
    if (!hash_selectors(view, list, &hash, &unused)) {
        if (view->query_reading.failure)
            content_hash_query(view, CONTENT_WHOLE, &hash);
        content_hash_unread_body(view, &hash);
    }
    hash_finish(&hash, digest->bytes, sizeof digest->bytes);
}

/* A view with its memory, for the stack. */
struct workspace {
    struct request_view view;
    struct arena arena;
    uint64_t scratch[SCRATCH_WORDS];
};

static struct request_view *workspace_open(struct workspace *workspace,
                                           const struct identity_rules *rules,
                                           const struct identity_input *input)
{
    arena_init(&workspace->arena, workspace->scratch, sizeof workspace->scratch);
    request_view_open(&workspace->view, rules, input, &workspace->arena);
    return &workspace->view;
}

static void workspace_close(struct workspace *workspace)
{
    request_view_close(&workspace->view);
    arena_free(&workspace->arena);
}

enum key_status identity_peek(const struct identity_rules *rules, const struct request *request,
                              struct error *error)
{
    struct workspace workspace;
    struct slices key_parts;
    struct identity_input input = {.request = request, .normal_path = SLICE("/")};
    struct request_view *view = workspace_open(&workspace, rules, &input);
    enum key_status status = key_find(view, false, &key_parts, error);
    workspace_close(&workspace);
    return status;
}

enum key_status identity_compute(const struct identity_rules *rules,
                                 const struct identity_input *input, struct identity *identity,
                                 struct error *error)
{
    struct workspace workspace;
    struct slices key_parts;
    struct request_view *view = workspace_open(&workspace, rules, input);
    enum key_status status = key_find(view, true, &key_parts, error);
    if (status == KEY_FOUND && !compute_id(view, key_parts, &identity->id, error))
        status = KEY_INVALID;
    if (status == KEY_FOUND) {
        compute_digest(view, TAG_CALLER, &rules->caller, &identity->id, &identity->caller);
        compute_digest(view, TAG_FINGERPRINT, &rules->fingerprint, &identity->id,
                       &identity->fingerprint);
    }
    workspace_close(&workspace);
    return status;
}

bool identity_id_for_key(const struct identity_rules *rules, const struct identity_input *input,
                         struct slices key_parts, struct store_id *id, struct error *error)
{
    struct workspace workspace;
    struct slices parts;
    struct request_view *view = workspace_open(&workspace, rules, input);
    bool done =
        key_parse_typed(view, key_parts, &parts, error) && compute_id(view, parts, id, error);
    workspace_close(&workspace);
    return done;
}
