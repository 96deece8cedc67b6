/* What all types share, and the types that are plain text. */
#include "config/value.h"

#include "config/input.h"
#include "identity/secret.h"

#include <limits.h>
#include <unistd.h>

static struct slices split_items(struct arena *arena, struct slice text, bool is_list)
{
    size_t room = 1;
    for (size_t i = 0; is_list && i < text.size; i++)
        room += text.data[i] == ',';
    struct slices items = {arena_alloc(arena, room * sizeof(struct slice)), 0};

    if (is_list)
        for (struct slice item; slice_next_item(&text, &item);)
            items.items[items.count++] = arena_copy(arena, input_unquote(item));
    else if (text.size)
        items.items[items.count++] = text;
    return items;
}

/* The list with the option's default in place of the word `default`. */
static struct slice expand_default(struct arena *arena, const struct option_spec *option,
                                   struct slice list)
{
    struct buffer expanded = {};
    for (struct slice item; slice_next_item(&list, &item);) {
        bool is_default = slice_equal_nocase(input_unquote(item), SLICE("default"));
        buffer_add(&expanded, is_default ? slice_of(option->initial) : item);
        buffer_add_byte(&expanded, ',');
    }
    struct slice copy = arena_copy(arena, buffer_slice(&expanded));
    buffer_free(&expanded);
    return copy;
}

static bool parse_items(struct value *value, struct error *error)
{
    const struct option_spec *option = value->option;
    if (!value->items.count) {
        /* Where a default or an inherited value exists, a blank is more likely a slip. */
        if (option->initial ? *option->initial : option->type->is_number)
            return error_set(error, "needs a value");
        if (!option->type->is_list)
            return true;
    }
    return option->type->parse(value, error);
}

bool value_parse(struct document *document, struct setting *setting, void *target,
                 struct error *error)
{
    const struct option_spec *option = setting->option;
    struct slice text = slice_of(setting->text);
    struct slice full =
        option->expands_default ? expand_default(document->arena, option, text) : text;
    struct value value = {.document = document,
                          .setting = setting,
                          .option = option,
                          .field = option->size ? (char *)target + option->offset : nullptr,
                          .items = split_items(document->arena, full, option->type->is_list)};
    if (!input_check_visible(text, error) || !parse_items(&value, error))
        return setting_fail(setting, error, "%s", error->text);
    setting->text = value_joined(&value).data;
    return true;
}

bool value_parse_section(struct document *document, struct section *section, void *target,
                         struct error *error)
{
    const struct section_spec *spec = &section_specs[section->kind];
    for (const struct option_spec *option = spec->options; option < spec->options + spec->count;
         option++)
        if (option->initial && !section_setting(section, option->name))
            document_set(document, section, option, slice_of(option->initial),
                         section_default_origin(section));

    for (struct setting *setting = section->settings; setting; setting = setting->next)
        if (!value_parse(document, setting, target, error))
            return false;
    return true;
}

bool value_derive(struct document *document, struct section *section, const char *name,
                  const char *text, void *target, struct error *error)
{
    struct setting *setting =
        document_set(document, section, option_find(section->kind, slice_of(name)), slice_of(text),
                     section_default_origin(section));
    return value_parse(document, setting, target, error);
}

bool value_is(const struct value *value, const char *word)
{
    return value->items.count == 1 && slice_equal_nocase(value->items.items[0], slice_of(word));
}

struct slice value_joined(const struct value *value)
{
    struct buffer joined = {};
    for (size_t i = 0; i < value->items.count; i++) {
        buffer_add(&joined, i ? SLICE(", ") : SLICE(""));
        buffer_add(&joined, value->items.items[i]);
    }
    struct slice copy = arena_copy(value->document->arena, buffer_slice(&joined));
    buffer_free(&joined);
    return copy;
}

const char *value_absolute_path(struct document *document, const struct setting *setting,
                                struct slice path)
{
    char working[PATH_MAX];
    const char *directory = nullptr;
    if (!slice_starts_with(path, SLICE("/")))
        directory = setting && setting->origin.source == SOURCE_FILE
                        ? document->file_directory
                        : getcwd(working, sizeof working);
    if (!directory)
        return arena_copy(document->arena, path).data;
    while (slice_starts_with(path, SLICE("./")))
        path = slice_after(path, 2);
    return document_printf(document, "%s/%.*s", directory[1] ? directory : "", SLICE_ARGS(path));
}

static bool parse_text(struct value *value, struct error *)
{
    if (value->field)
        *(const char **)value->field = value->items.items[0].data;
    return true;
}

static void make_absolute(struct value *value)
{
    struct slice *path = &value->items.items[0];
    *path = slice_of(value_absolute_path(value->document, value->setting, *path));
}

static bool parse_path(struct value *value, struct error *error)
{
    make_absolute(value);
    return parse_text(value, error);
}

/* The one line that is not blank. Quotes and comment signs may be part of a password. */
static bool find_secret(struct slice text, const char *path, struct slice *secret,
                        struct error *error)
{
    while (text.size) {
        struct slice line = input_next_line(&text);
        if (!slice_trim(line).size)
            continue;
        if (secret->size)
            return error_set(error, "%s: holds more than one line", path);
        *secret = line;
    }
    return secret->size || error_set(error, "%s: is empty", path);
}

static bool parse_secret_file(struct value *value, struct error *error)
{
    make_absolute(value);
    if (value->document->settings_only)
        return true;

    const char *path = value->items.items[0].data;
    struct buffer text = {};
    struct slice secret = {};
    bool found = input_read_file(path, &text, error) &&
                 find_secret(buffer_slice(&text), path, &secret, error);
    value->setting->secret = arena_copy(value->document->arena, slice_trim(secret)).data;
    if (value->field)
        *(const char **)value->field = value->setting->secret;
    buffer_free(&text);
    return found;
}

static bool read_secrets(struct slice text, const char *path, struct secrets *secrets,
                         struct arena *arena, struct error *error)
{
    *secrets = (struct secrets){
        arena_alloc(arena, text.size / SECRET_MIN_LENGTH * sizeof *secrets->items), 0};
    for (size_t number = 1; text.size; number++) {
        struct slice line = slice_trim(input_next_line(&text));
        if (!line.size)
            continue;
        /* Taken for a secret, a remark would seal with a sentence that anyone might guess. */
        if (slice_matches(line, SLICE("# *")) || slice_matches(line, SLICE("; *")))
            return error_set(error, "%s:%zu: looks like a comment; keep only secrets in this file",
                             path, number);
        if (line.size < SECRET_MIN_LENGTH)
            return error_set(error,
                             "%s:%zu: a secret needs %d characters or more; make one with "
                             "`openssl rand -hex 32`",
                             path, number, SECRET_MIN_LENGTH);
        secrets->items[secrets->count++] = secret_from_text(line);
    }
    return secrets->count || error_set(error, "%s: is empty", path);
}

static bool parse_secrets_file(struct value *value, struct error *error)
{
    make_absolute(value);
    if (value->document->settings_only)
        return true;

    const char *path = value->items.items[0].data;
    struct buffer text = {};
    bool read =
        input_read_file(path, &text, error) &&
        read_secrets(buffer_slice(&text), path, value->field, value->document->arena, error);
    buffer_free(&text);
    return read;
}

const struct value_type type_secrets_file = {"path", .parse = parse_secrets_file};
const struct value_type type_text = {"text", .parse = parse_text};
const struct value_type type_path = {"path", .parse = parse_path};
const struct value_type type_secret_file = {"path", .parse = parse_secret_file};
