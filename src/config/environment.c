/* IDEMPROXY_<SECTION>_<KEY>. The environment is shared with others, so a variable that is no
 * setting is an error only when it was plainly meant as one. */
#include "config/document.h"
#include "config/input.h"
#include "config/value.h"

#include <fnmatch.h>
#include <stdio.h>

#define PREFIX "IDEMPROXY_"

/* Kubernetes describes each Service in variables, also one named idemproxy or idemproxy-admin. */
static bool is_service_link(const char *variable)
{
    static const char *const patterns[] = {"*_SERVICE_HOST=*", "*_SERVICE_PORT*=*",
                                           "*_PORT_[0-9]*=*", "*_PORT=*p://*"};
    for (size_t i = 0; i < COUNT_OF(patterns); i++)
        if (fnmatch(patterns[i], variable, 0) == 0)
            return true;
    return false;
}

static bool names_section(struct slice name, enum section_kind kind)
{
    return slice_equal_nocase(slice_cut(&name, '_'), slice_of(section_specs[kind].name));
}

struct variable_name {
    char text[64];
};

static struct variable_name variable_for(enum section_kind kind, const struct option_spec *option)
{
    struct variable_name name;
    snprintf(name.text, sizeof name.text, "%s_%s", section_specs[kind].name, option->name);
    for (char *letter = name.text; *letter; letter++)
        *letter = ascii_upper(*letter);
    return name;
}

/* `name` follows the prefix. Succeeds if it is somebody else's variable. */
static bool check_unknown(struct slice name, struct error *error)
{
    if (names_section(name, SECTION_ROUTE))
        return error_set(error, "routes can be set only in a file");

    struct nearest nearest = {.given = name};
    struct variable_name best = {""};
    bool in_known_section = false;
    for (enum section_kind kind = 0; kind < SECTION_ROUTE; kind++) {
        in_known_section |= names_section(name, kind);
        const struct option_spec *option;
        for (size_t i = 0; (option = option_at(kind, i)); i++) {
            struct variable_name known = variable_for(kind, option);
            if (nearest_offer(&nearest, slice_of(known.text)))
                best = known;
        }
    }
    if (!in_known_section && nearest.distance > TYPO_DISTANCE)
        return true;
    /* The section's part of the name is no sign that the rest is near. */
    nearest.name = slice_of(strchr(best.text, '_') + 1);
    if (nearest.distance > TYPO_DISTANCE && !nearest_is_near(&nearest) &&
        !slice_starts_with(slice_of(best.text), name))
        return error_set(error, "unknown setting");
    return error_set(error, "unknown setting; did you mean " PREFIX "%s?", best.text);
}

/* Templates such as Compose's turn "not set" into "empty", so empty means not set. But a store's
 * URL that went missing must be refused, or each instance would fall back to a store of its own. */
static bool counts_when_empty(const struct section *section, const struct option_spec *option)
{
    return (option->type == &type_store_url || strcmp(option->name, "url_file") == 0) &&
           !section_setting(section, option->name);
}

static bool read_variable(struct document *document, const char *variable, struct error *error)
{
    struct slice text = slice_of(variable);
    const char *place = arena_copy(document->arena, slice_cut(&text, '=')).data;
    struct slice name = slice_of(place + strlen(PREFIX)), key = name;
    slice_cut(&key, '_');
    text = input_unquote(text);

    for (enum section_kind kind = 0; kind < SECTION_ROUTE; kind++) {
        const struct option_spec *option =
            names_section(name, kind) ? option_find(kind, key) : nullptr;
        if (!option)
            continue;
        if (text.size || counts_when_empty(document->unnamed[kind], option))
            document_set(document, document->unnamed[kind], option, text,
                         (struct origin){SOURCE_ENVIRONMENT, place});
        return true;
    }
    return is_service_link(variable) || check_unknown(name, error) ||
           error_set(error, "%s: %s", place, error->text);
}

bool document_read_environment(struct document *document, char *const *environment,
                               struct error *error)
{
    for (; environment && *environment; environment++)
        if (slice_starts_with(slice_of(*environment), SLICE(PREFIX)) &&
            !read_variable(document, *environment, error))
            return false;
    return true;
}
