/* What a reload means for the operator, by each option's `reload` in the table. */
#include "config/load.h"

#include "identity/selector.h"

static bool same_text(const char *a, const char *b)
{
    return strcmp(a ? a : "", b ? b : "") == 0;
}

/* Either may be null, for unset. Leaves secrets aside. */
static bool same_value(const struct option_spec *option, const struct setting *a,
                       const struct setting *b)
{
    static const struct setting unset;
    a = a ? a : &unset;
    b = b ? b : &unset;
    return option->type->is_number ? a->number == b->number : same_text(a->text, b->text);
}

static void add_notice(const struct section *section, const struct option_spec *option,
                       unsigned effects, struct buffer *out)
{
    section_add_title(section, out);
    buffer_printf(out, " %s changed", option->name);
    if (effects & RELOAD_NEEDS_RESTART)
        buffer_add(out, SLICE(", which needs a restart"));
    if (effects & RELOAD_HIDES_KEYS)
        buffer_printf(out, ": %skeys stored before are unreachable, so their retries run again",
                      effects & RELOAD_NEEDS_RESTART ? "after it, " : "");
    if (effects & RELOAD_MAY_MISMATCH)
        buffer_add(out, SLICE(": retries of earlier requests may get 422"));
    buffer_add_byte(out, '\n');
}

static void compare_fixed(const struct section *running, const struct section *wanted,
                          struct buffer *out)
{
    const struct option_spec *option;
    for (size_t i = 0; (option = option_at(wanted->kind, i)); i++) {
        if (!(option->reload & RELOAD_NEEDS_RESTART))
            continue;
        const struct setting *a = section_setting(running, option->name),
                             *b = section_setting(wanted, option->name);
        if (a && b && a->origin.source == SOURCE_DEFAULT && b->origin.source == SOURCE_DEFAULT)
            continue; /* it follows another setting, which has a notice of its own */
        if (!same_value(option, a, b))
            add_notice(wanted, option, option->reload, out);
        else if (a && b && !same_text(a->secret, b->secret))
            add_notice(wanted, option, RELOAD_NEEDS_RESTART, out);
    }
}

/* Routes may be added, removed, renamed or reordered, so what counts is the route that a request
 * met before and the one that it meets now. Each pattern on either side serves as a request. */
struct comparison {
    const struct config *before, *after;
    const struct option_spec *option;
    /* Optional: whether the new route provides for the change. */
    bool (*is_covered)(const struct route *before, const struct route *after);
    /* By the index of the route that holds the setting now: one that differed before, or null. */
    const struct route **changed;
};

static const struct option_spec *scope_option(void)
{
    return option_find(SECTION_IDEMPOTENCY, SLICE("scope"));
}

static bool is_guarded(const struct route *route)
{
    return route->policy.enabled && !route->policy.observes;
}

static void compare_routes(const struct comparison *comparison, const struct route *before,
                           const struct route *after)
{
    const char *name = comparison->option->name;
    if (!is_guarded(before) || !is_guarded(after) ||
        same_value(comparison->option, route_setting(comparison->before, before, name),
                   route_setting(comparison->after, after, name)) ||
        (comparison->is_covered && comparison->is_covered(before, after)))
        return;
    bool overridden =
        section_setting(before->section, name) || section_setting(after->section, name) ||
        (comparison->option == scope_option() && section_setting(after->section, "previous_scope"));
    comparison->changed[overridden ? after->index : comparison->after->route_count - 1] = before;
}

static void compare_at_patterns(const struct comparison *comparison, const struct config *config)
{
    for (const struct route *route = config->routes; route < config->routes + config->route_count;
         route++)
        for (size_t i = 0; i < route_host_count(route); i++)
            for (size_t j = 0; j < route->paths.count; j++) {
                struct slice host = route_host(route, i), path = route->paths.items[j];
                compare_routes(comparison, config_route(comparison->before, host, path),
                               config_route(comparison->after, host, path));
            }
}

/* Fills `changed`, which the caller frees. */
static void compare(struct comparison *comparison)
{
    const struct config *before = comparison->before, *after = comparison->after;
    comparison->changed = memory_zeroed(after->route_count * sizeof(const struct route *));
    compare_routes(comparison, &before->routes[before->route_count - 1],
                   &after->routes[after->route_count - 1]);
    compare_at_patterns(comparison, before);
    compare_at_patterns(comparison, after);
}

static bool claims_under(const struct route *route, const struct selectors *scope)
{
    return selectors_equal(&route->identity.scope, scope) ||
           (route->previous_identity && selectors_equal(&route->previous_identity->scope, scope));
}

/* A second change amid a move would drop the keys from before the first. */
static bool cuts_move_short(const struct route *before, const struct route *after)
{
    return before->previous_identity && !claims_under(after, &before->previous_identity->scope);
}

static bool keeps_old_scope(const struct route *before, const struct route *after)
{
    return selectors_equal(&before->identity.scope, &after->identity.scope) ||
           (claims_under(after, &before->identity.scope) && !cuts_move_short(before, after));
}

static bool keeps_or_gives_up_old_scope(const struct route *before, const struct route *after)
{
    return keeps_old_scope(before, after) || same_text(after->identity.previous_scope.text, "none");
}

/* The first selector that is present gives the key, so further ones at the end hide no record. */
static bool keeps_old_keys(const struct route *before, const struct route *after)
{
    const struct selectors *old = &before->identity.key;
    struct selectors start = after->identity.key;
    if (start.count < old->count)
        return false;
    start.count = old->count;
    for (size_t i = 0; i < start.count; i++)
        if (start.items[i].joins_next != old->items[i].joins_next)
            return false;
    return selectors_equal(old, &start);
}

static void compare_identity(const struct config *before, const struct config *after,
                             const struct option_spec *option, struct buffer *out)
{
    struct comparison comparison = {before, after, .option = option};
    if (option == scope_option())
        comparison.is_covered = keeps_old_scope;
    else if (strcmp(option->name, "key") == 0)
        comparison.is_covered = keeps_old_keys;
    compare(&comparison);
    for (size_t i = 0; i < after->route_count; i++)
        if (comparison.changed[i])
            add_notice(after->routes[i].section, option, option->reload, out);
    free(comparison.changed);
}

static bool refuse_scope(const struct route *before, const struct route *after, struct error *error)
{
    struct buffer title = {};
    section_add_title(after->section, &title);
    if (cuts_move_short(before, after))
        error_set(error,
                  "%s: %.*s scope changed while the move from `%s` is under way, so retries of "
                  "earlier requests would run again; once those keys have expired, remove "
                  "previous_scope and reload, and then change scope",
                  after->section->place, SLICE_ARGS(buffer_slice(&title)),
                  before->identity.previous_scope.text);
    else
        error_set(
            error,
            "%s: %.*s scope changed, so retries of earlier requests would run again; write "
            "`previous_scope = %s` there to keep their keys, or `previous_scope = none` to give "
            "them up",
            after->section->place, SLICE_ARGS(buffer_slice(&title)), before->identity.scope.text);
    buffer_free(&title);
    return false;
}

bool config_check_change(const struct config *current, const struct config *next,
                         struct error *error)
{
    struct comparison comparison = {current, next, scope_option(),
                                    .is_covered = keeps_or_gives_up_old_scope};
    compare(&comparison);
    bool is_safe = true;
    for (size_t i = 0; is_safe && i < next->route_count; i++)
        if (comparison.changed[i])
            is_safe = refuse_scope(comparison.changed[i], &next->routes[i], error);
    free(comparison.changed);
    return is_safe;
}

void config_changes(const struct config *first, const struct config *current,
                    const struct config *next, struct buffer *out)
{
    for (enum section_kind kind = 0; kind < SECTION_ROUTE; kind++)
        compare_fixed(first->document->unnamed[kind], next->document->unnamed[kind], out);

    const struct option_spec *option;
    for (size_t i = 0; (option = option_at(SECTION_IDEMPOTENCY, i)); i++)
        if (option->reload)
            compare_identity(current, next, option, out);
}
