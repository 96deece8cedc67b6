/* Prints the option reference of docs/configuration.md, from the table of options. */
#include "config/value.h"

#include <stdio.h>

enum {
    WIDTH = 100,
    INDENT = 2
};

static void print_wrapped(struct slice text)
{
    for (size_t column = 0; text.size;) {
        struct slice word = slice_cut(&text, ' ');
        if (column && column + 1 + word.size >= WIDTH) {
            putchar('\n');
            column = 0;
        }
        column += (size_t)printf("%*s%.*s", column ? 1 : INDENT, "", SLICE_ARGS(word));
    }
    putchar('\n');
}

static void add_values(const struct option_spec *option, struct buffer *out)
{
    struct slice choices = slice_of(option->choices ? option->choices : ""), choice;
    for (const char *gap = ""; slice_next_item(&choices, &choice); gap = ", ")
        buffer_printf(out, "%s`%.*s`", gap, SLICE_ARGS(choice));
    if (!option->choices)
        buffer_add(out, slice_of(option->type->name));
    if (option->type->units)
        buffer_printf(out, " %s–%s", quantity_format(option->type, option->min).text,
                      quantity_format(option->type, option->max).text);
    if (option->word)
        buffer_printf(out, " or `%s`", option->word);
    if (option->expands_default)
        buffer_add(out, SLICE("; extensible"));
}

static void print_option(const struct option_spec *option)
{
    struct buffer text = {};
    add_values(option, &text);
    if (option->reload & RELOAD_NEEDS_RESTART)
        buffer_add(&text, SLICE("; restart"));
    printf("- **`%s`**: %.*s\\\n", option->name, SLICE_ARGS(buffer_slice(&text)));

    text.size = 0;
    buffer_add(&text, slice_of(option->help));
    if (option->initial && *option->initial)
        buffer_printf(&text, " Default: `%s`.", option->initial);
    else if (option->initial_help)
        buffer_printf(&text, " Default: %s.", option->initial_help);
    if (option->reload & RELOAD_HIDES_KEYS)
        buffer_add(&text, SLICE(" A change makes stored keys unreachable."));
    if (option->reload & RELOAD_MAY_MISMATCH)
        buffer_add(&text, SLICE(" A change may refuse retries."));
    print_wrapped(buffer_slice(&text));
    buffer_free(&text);
}

int main(void)
{
    for (enum section_kind kind = 0; kind < SECTION_KINDS; kind++) {
        const struct section_spec *section = &section_specs[kind];
        printf("\n### [%s%s]%s\n\n", section->name, kind == SECTION_ROUTE ? " NAME" : "",
               kind == SECTION_UPSTREAM ? " and [upstream NAME]" : "");
        if (kind == SECTION_ROUTE)
            printf("Any key of `[idempotency]`, and:\n\n");
        for (size_t i = 0; i < section->count; i++)
            print_option(&section->options[i]);
    }
    putchar('\n');
    return fflush(stdout) ? EXIT_FAILURE : EXIT_SUCCESS;
}
