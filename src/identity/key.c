#include "identity/key.h"

#include "identity/sf_string.h"
#include "identity/values.h"

/* C0, DEL, and C1 as UTF-8 spells it. */
static bool has_control_character(struct slice text)
{
    const uint8_t *bytes = (const uint8_t *)text.data;
    for (size_t i = 0; i < text.size; i++)
        if (bytes[i] < ' ' || bytes[i] == 0x7f ||
            (bytes[i] == 0xc2 && i + 1 < text.size && (bytes[i + 1] & 0xe0) == 0x80))
            return true;
    return false;
}

/* Takes any quotes off a key as a client spelled it, and checks it. */
static bool parse_text(const struct request_view *view, const struct selector *selector,
                       struct slice *text, struct error *error)
{
    if (!selector->name.size) /* a method, a path or a digest, not a name that a client chose */
        return true;
    if (selector->kind == SELECTOR_HEADER && !view->rules->key_is_user &&
        slice_starts_with(*text, SLICE("\"")) && !sf_string_parse(*text, text, view->arena, error))
        return false;
    if (!text->size)
        return error_set(error, "it is empty");
    if (text->size > (size_t)view->rules->max_key_length)
        return error_set(error, "it is longer than max_key_length (%lld bytes)",
                         (long long)view->rules->max_key_length);
    return !has_control_character(*text) || error_set(error, "it holds a control character");
}

static bool read_json_value(const struct request_view *view, struct slice *text,
                            struct error *error)
{
    bool is_true = slice_equal(*text, SLICE("t"));
    if (view->rules->key_is_user && (is_true || slice_equal(*text, SLICE("f")))) {
        *text = is_true ? SLICE("true") : SLICE("false");
        return true;
    }
    return json_to_text(*text, (size_t)view->rules->max_key_length, text, view->arena, error);
}

/* Leaves `part` empty if the selector finds nothing. */
static bool find_part(struct request_view *view, const struct selector *selector,
                      struct slice *part, struct error *error)
{
    struct values values;
    *part = (struct slice){};
    if (!values_open(&values, view, selector, error))
        return false;
    for (struct slice text; values_next(&values, &text); *part = text) {
        if (selector->kind == SELECTOR_JSON && !read_json_value(view, &text, error))
            return false;
        if (!parse_text(view, selector, &text, error))
            return false;
        if (part->size && !slice_equal(*part, text))
            return error_set(error, "it comes twice, with different values");
    }
    return true;
}

static bool may_be_in_body(const struct request_view *view, const struct selector *selector)
{
    if (!view->input->request->length)
        return false;
    if (selector->kind == SELECTOR_FORM)
        return request_view_has_form(view);
    return selector->kind == SELECTOR_JSON || selector->kind == SELECTOR_BODY;
}

/* The number of selectors that plus signs join to `first`, itself included. */
static size_t count_sides(const struct selector *first)
{
    size_t count = 1;
    while (first[count - 1].joins_next)
        count++;
    return count;
}

static bool refuse(const struct request_view *view, const struct selector *selector,
                   struct error *error)
{
    return error_set(error, "the %s in %.*s is not valid: %s",
                     view->rules->key_is_user ? "auth_user" : "key", SLICE_ARGS(selector->text),
                     error->text);
}

/* Looks at the sides that are in the body, or at those that are not. */
static enum key_status find_sides(struct request_view *view, const struct selector *sides,
                                  bool in_body, struct slices parts, struct error *error)
{
    enum key_status status = KEY_FOUND;
    for (size_t i = 0; i < parts.count; i++) {
        if (may_be_in_body(view, &sides[i]) != in_body)
            continue;
        if (!find_part(view, &sides[i], &parts.items[i], error)) {
            refuse(view, &sides[i], error);
            return KEY_INVALID;
        }
        if (!parts.items[i].size)
            status = KEY_MISSING;
    }
    return status;
}

enum key_status key_find(struct request_view *view, bool body_read, struct slices *parts,
                         struct error *error)
{
    const struct selectors *key = &view->rules->key;
    parts->items = arena_alloc(view->arena, key->count * sizeof *parts->items);
    for (size_t first = 0; first < key->count; first += parts->count) {
        parts->count = count_sides(&key->items[first]);
        /* The head goes first, so that the verdict on the head alone stays true. */
        enum key_status status = find_sides(view, &key->items[first], false, *parts, error);
        if (status == KEY_FOUND && body_read)
            status = find_sides(view, &key->items[first], true, *parts, error);
        if (status != KEY_MISSING)
            return status;
    }
    return KEY_MISSING;
}

bool key_parse_given(struct request_view *view, struct slices given, struct slices *parts,
                     struct error *error)
{
    const struct selectors *key = &view->rules->key;
    size_t first = 0;
    while (first < key->count && count_sides(&key->items[first]) != given.count)
        first += count_sides(&key->items[first]);
    if (first == key->count)
        return error_set(error, "key = %s makes no key of %zu part%s", key->text, given.count,
                         given.count == 1 ? "" : "s");

    parts->count = given.count;
    parts->items = arena_alloc(view->arena, given.count * sizeof *parts->items);
    for (size_t i = 0; i < given.count; i++) {
        parts->items[i] = given.items[i];
        if (!parse_text(view, &key->items[first + i], &parts->items[i], error))
            return refuse(view, &key->items[first + i], error);
    }
    return true;
}
