/* multipart/form-data (RFC 7578). Strict: what two servers might read in two ways is refused. */
#include "identity/form.h"

#include "http/headers.h"

enum {
    BOUNDARY_LIMIT = 70
};

static bool skip(struct slice *text, struct slice prefix)
{
    if (!slice_starts_with(*text, prefix))
        return false;
    *text = slice_after(*text, prefix.size);
    return true;
}

/* Takes what precedes `mark` off `text`, and the mark too. */
static bool cut_at(struct slice *text, struct slice mark, struct slice *before)
{
    const char *found = text->size ? memmem(text->data, text->size, mark.data, mark.size) : nullptr;
    if (!found)
        return false;
    *before = slice_first(*text, (size_t)(found - text->data));
    *text = slice_after(*text, before->size + mark.size);
    return true;
}

/* Takes `name=value;` off `list`. Backslashes stay: senders disagree on whether they escape. */
static bool take_parameter(struct slice *list, struct slice *name, struct slice *value)
{
    *name = slice_trim(slice_cut(list, '='));
    if (!http_is_token(*name))
        return false;
    if (!skip(list, SLICE("\""))) {
        *value = slice_trim(slice_cut(list, ';'));
        return value->size && !memchr(value->data, '"', value->size);
    }
    size_t end = 0;
    while (end < list->size && list->data[end] != '"')
        end += list->data[end] == '\\' ? 2 : 1;
    if (end >= list->size)
        return false;
    *value = slice_first(*list, end);
    *list = slice_after(*list, end + 1);
    return !slice_trim(slice_cut(list, ';')).size;
}

/* Finds the one parameter called `wanted`, and adds the others to `others`, if given. */
static bool find_parameter(struct slice list, struct slice wanted, struct slice *found,
                           struct hash *others)
{
    size_t count = 0;
    while (list.size) {
        struct slice name, value;
        if (!take_parameter(&list, &name, &value))
            return false;
        if (slice_equal_nocase(name, wanted)) {
            *found = value;
            count++;
        } else if (others) {
            hash_add_byte(others, TAG_PARAMETER);
            hash_add_lower(others, name);
            hash_add(others, value);
        }
    }
    return count == 1;
}

/* Takes the head off `part`. Hashes the disposition first, wherever it stands, then every other
 * line that may change what the content means. */
static bool read_head(struct slice *part, struct slice *field_name, struct hash *hash)
{
    struct slice head = *part, line, disposition = {};
    size_t dispositions = 0;
    do {
        if (!cut_at(part, SLICE("\r\n"), &line) || !http_is_field_value(line))
            return false;
        struct slice value = line, name = slice_cut(&value, ':');
        if (line.size && (name.size == line.size || !http_is_token(name)))
            return false;
        if (slice_equal_nocase(name, SLICE("Content-Disposition"))) {
            disposition = slice_trim(value);
            dispositions++;
        }
    } while (line.size);

    struct slice type = slice_trim(slice_cut(&disposition, ';'));
    if (dispositions != 1 || !slice_equal_nocase(type, SLICE("form-data")) ||
        !find_parameter(disposition, SLICE("name"), field_name, hash))
        return false;

    while (cut_at(&head, SLICE("\r\n"), &line) && line.size) {
        struct slice name = slice_cut(&line, ':');
        if (slice_equal_nocase(name, SLICE("Content-Disposition")) ||
            slice_equal_nocase(name, SLICE("Content-Length")))
            continue;
        hash_add_byte(hash, TAG_HEADER);
        hash_add_lower(hash, name);
        hash_add(hash, slice_trim(line));
    }
    return true;
}

static bool add_part(struct form *form, struct slice part, struct error *error)
{
    struct hash hash;
    struct slice name = {};
    hash_start(&hash, TAG_PART);
    hash.bulk_key = form->bulk_key;
    if (!read_head(&part, &name, &hash))
        return error_set(error, "part %zu of the multipart body has a malformed head or no name",
                         form->fields.count + 1);
    hash_add_byte(&hash, TAG_VALUE);
    hash_add(&hash, part);

    size_t size = name.size + HASH_SIZE + sizeof part;
    char *start = buffer_reserve(&form->parts, size);
    char *digest = mempcpy(start, name.data, name.size);
    hash_finish(&hash, digest, HASH_SIZE);
    memcpy(digest + HASH_SIZE, &part, sizeof part);
    form->parts.size += size;
    form->text = form->parts.data;
    struct member field = member_begin(form->text, (struct slice){start, name.size});
    return members_add(&form->fields, field, name.size + HASH_SIZE) ||
           error_set(error, "the form has over %d fields", MEMBERS_LIMIT);
}

static bool drop_line_end(struct slice *text)
{
    if (text->size < 2 || memcmp(text->data + text->size - 2, "\r\n", 2) != 0)
        return false;
    text->size -= 2;
    return true;
}

static bool read_parts(struct form *form, struct slice body, struct slice delimiter,
                       struct error *error)
{
    const char *misplaced = "the multipart body has a boundary that is not alone between CRLFs";
    struct slice part;
    if (!cut_at(&body, delimiter, &part))
        return error_set(error, "the multipart body does not hold its boundary");
    if (part.size && !drop_line_end(&part))
        return error_set(error, "%s", misplaced);

    while (!skip(&body, SLICE("--"))) {
        if (!cut_at(&body, delimiter, &part))
            return error_set(error, "the multipart body ends before its last boundary");
        if (!skip(&part, SLICE("\r\n")) || !drop_line_end(&part))
            return error_set(error, "%s", misplaced);
        if (!add_part(form, part, error))
            return false;
    }
    bool line_ends = !body.size || skip(&body, SLICE("\r\n")) || skip(&body, SLICE("\n"));
    if (!line_ends || cut_at(&body, delimiter, &part))
        return error_set(error, "the multipart body goes on after its last boundary");
    return true;
}

bool form_read_multipart(struct form *form, struct slice content_type, struct slice body,
                         const struct sha256 *bulk_key, struct arena *arena, struct error *error)
{
    *form = (struct form){.bulk_key = bulk_key, .multipart = true};
    if (body.size > MEMBERS_TEXT_LIMIT)
        return error_set(error, "the form is over 1 GiB");
    struct slice boundary = {};
    slice_cut(&content_type, ';');
    if (!find_parameter(content_type, SLICE("boundary"), &boundary, nullptr) || !boundary.size ||
        boundary.size > BOUNDARY_LIMIT || memchr(boundary.data, '\\', boundary.size))
        return error_set(error, "the Content-Type needs one boundary, of 1 to 70 characters");

    char delimiter[2 + BOUNDARY_LIMIT] = "--";
    memcpy(delimiter + 2, boundary.data, boundary.size);
    members_init(&form->fields, arena);
    if (!read_parts(form, body, (struct slice){delimiter, 2 + boundary.size}, error))
        return false;
    members_sort(form->fields.items, form->fields.count, form->text);
    return true;
}
