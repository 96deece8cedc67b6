#include "config/load.h"

#include "identity/known_names.h"

/* Whether the text would read back as something else without quotes. */
static bool needs_quotes(struct slice text)
{
    return slice_trim(text).size != text.size || strpbrk(text.data, ";#") ||
           strchr("\"'", text.data[0]);
}

static void print_option(const struct section *section, const struct option_spec *option,
                         struct buffer *out)
{
    const char *text = section_text(section, option->name);
    if (option->type == &type_store_url && strcmp(option->name, "url") == 0 &&
        section_text(section, "url_file")) {
        buffer_printf(out, "; %s = %s\n", option->name, text);
    } else if (text) {
        const char *quote = !needs_quotes(slice_of(text)) ? "" : strchr(text, '"') ? "'" : "\"";
        buffer_printf(out, "%s = %s%s%s\n", option->name, quote, text, quote);
    } else if (section->kind != SECTION_ROUTE) {
        buffer_printf(out, "; %s =\n", option->name);
    } else if (section_setting(section, option->name)) {
        buffer_printf(out, "%s =\n", option->name); /* overrides an inherited list */
    }
}

void config_print(const struct config *config, struct buffer *out)
{
    struct slice gap = SLICE("");
    for (enum section_kind kind = 0; kind < SECTION_KINDS; kind++) {
        LIST_EACH(link, &config->document->sections) {
            const struct section *section = SECTION_OF(link);
            if (section->kind != kind)
                continue;
            buffer_add(out, gap);
            gap = SLICE("\n");
            section_add_title(section, out);
            buffer_add_byte(out, '\n');
            const struct option_spec *option;
            for (size_t i = 0; (option = option_at(kind, i)); i++)
                print_option(section, option, out);
        }
    }
    buffer_add(out, gap);
    known_names_print(out);
}
