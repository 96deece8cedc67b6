#include "config/document.h"

#include <stdio.h>

struct document *document_new(struct arena *arena, const char *place)
{
    struct document *document = arena_zeroed(arena, sizeof *document);
    document->arena = arena;
    list_init(&document->sections);
    place = arena_copy(arena, slice_of(place)).data;
    for (enum section_kind kind = 0; kind < SECTION_ROUTE; kind++)
        document->unnamed[kind] = document_add_section(document, kind, SLICE(""), place);
    return document;
}

struct section *document_add_section(struct document *document, enum section_kind kind,
                                     struct slice name, const char *place)
{
    struct section *section = arena_alloc(document->arena, sizeof *section);
    *section = (struct section){
        .kind = kind, .name = arena_copy(document->arena, name).data, .place = place};
    list_append(&document->sections, &section->link);
    return section;
}

struct section *document_find_section(const struct document *document, enum section_kind kind,
                                      struct slice name)
{
    LIST_EACH(link, &document->sections) {
        struct section *section = SECTION_OF(link);
        if (section->kind == kind && slice_equal_nocase(name, slice_of(section->name)))
            return section;
    }
    return nullptr;
}

size_t document_count_sections(const struct document *document, enum section_kind kind)
{
    size_t count = 0;
    LIST_EACH(link, &document->sections)
        count += SECTION_OF(link)->kind == kind;
    return count;
}

struct setting *document_set(struct document *document, struct section *section,
                             const struct option_spec *option, struct slice text,
                             struct origin origin)
{
    struct setting **slot = &section->settings;
    while (*slot && (*slot)->option != option)
        slot = &(*slot)->next;
    if (!*slot)
        *slot = arena_zeroed(document->arena, sizeof **slot);

    struct setting *setting = *slot;
    setting->option = option;
    setting->origin = origin;
    setting->text = arena_copy(document->arena, text).data;
    return setting;
}

const char *document_printf(struct document *document, const char *format, ...)
{
    char *text;
    va_list arguments;
    va_start(arguments, format);
    int size = vasprintf(&text, format, arguments);
    va_end(arguments);
    memory_check(size < 0 ? nullptr : text);
    const char *copy = arena_copy(document->arena, slice_of(text)).data;
    free(text);
    return copy;
}

void document_warn(struct document *document, const char *place, const char *format, ...)
{
    struct error warning;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(warning.text, sizeof warning.text, format, arguments);
    va_end(arguments);
    buffer_printf(&document->warnings, "%s: %s\n", place, warning.text);
}

struct setting *section_setting(const struct section *section, const char *name)
{
    struct setting *setting = section->settings;
    while (setting && strcmp(setting->option->name, name) != 0)
        setting = setting->next;
    return setting;
}

const char *section_text(const struct section *section, const char *name)
{
    const struct setting *setting = section_setting(section, name);
    return setting && *setting->text ? setting->text : nullptr;
}

void section_add_title(const struct section *section, struct buffer *out)
{
    buffer_printf(out, "[%s%s%s]", section_specs[section->kind].name, *section->name ? " " : "",
                  section->name);
}

bool setting_fail(const struct setting *setting, struct error *error, const char *format, ...)
{
    struct error cause;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause.text, sizeof cause.text, format, arguments);
    va_end(arguments);
    return error_set(error, "%s: %s: %s", setting->origin.place, setting->option->name, cause.text);
}
