#include "identity/form.h"

#include "base/text.h"

static char *decode(struct form *form, struct slice text, char *out)
{
    return out + text_percent_decode(text, true, out, &form->bad_escape).size;
}

bool form_read_urlencoded(struct form *form, struct slice source, struct arena *arena,
                          struct error *error)
{
    *form = (struct form){};
    if (source.size > MEMBERS_TEXT_LIMIT)
        return error_set(error, "the form is over 1 GiB");
    char *out = arena_zeroed(arena, source.size + MEMBERS_TEXT_PADDING);
    form->text = out;
    members_init(&form->fields, arena);

    while (source.size) {
        struct slice field = slice_cut(&source, '&'), value = field;
        if (!field.size)
            continue;
        struct slice encoded_name = slice_cut(&value, '=');
        struct slice name = {out, (size_t)(decode(form, encoded_name, out) - out)};
        out = decode(form, slice_after(field, encoded_name.size), out + name.size);
        if (!members_add(&form->fields, member_begin(form->text, name), (size_t)(out - name.data)))
            return error_set(error, "the form has over %d fields", MEMBERS_LIMIT);
    }
    members_sort(form->fields.items, form->fields.count, form->text);
    return true;
}

void form_free(struct form *form)
{
    members_free(&form->fields);
    buffer_free(&form->parts);
}

struct slice form_name(const struct form *form, size_t index)
{
    return member_name(&form->fields.items[index], form->text);
}

static struct slice after_name(const struct form *form, size_t index)
{
    const struct member *field = &form->fields.items[index];
    return slice_after(member_bytes(field, form->text), field->name_size);
}

struct slice form_value(const struct form *form, size_t index)
{
    struct slice rest = after_name(form, index), content;
    if (!form->multipart)
        return slice_after(rest, rest.size > 0);
    /* Parts are large, and so are not copied: a slice of the body follows each in the text. */
    memcpy(&content, rest.data + rest.size, sizeof content);
    return content;
}

void form_hash_field(const struct form *form, size_t index, struct hash *hash)
{
    hash_add(hash, form_name(form, index));
    hash_add(hash, after_name(form, index));
}
