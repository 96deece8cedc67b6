#include "report/suggest.h"

#include "base/memory.h"
#include "identity/suggestion.h"

const char suggest_caution[] =
    "Clients chose these names, so check each. Where you already set or inherit a list, add to it: "
    "replacing it could leave requests unguarded. What goes into [idempotency] also applies to the "
    "routes that inherit it.";

static bool is_plain_header(struct slice selector)
{
    return slice_starts_with(selector, SLICE("header:")) && suggestion_is_plain(selector);
}

/* Capitals, and not a word that means something else in the list. */
static bool is_plain_method(struct slice method)
{
    for (size_t i = 0; i < method.size; i++)
        if ((method.data[i] < 'A' || method.data[i] > 'Z') && method.data[i] != '-')
            return false;
    return method.size && method.size < RANKING_NAME_SIZE &&
           !slice_equal(method, SLICE("DEFAULT")) && !slice_equal(method, SLICE("NONE")) &&
           !slice_equal(method, SLICE("ALL"));
}

/* Each lists the names in a ranking that it accepts. */
static const struct rule {
    enum ranking_kind ranking;
    bool (*accepts)(struct slice name);
    const char *start, *suffix;
    struct suggestion suggestion;
} rules[] = {
    {RANKING_KEY_LIKE,
     is_plain_header,
     "default",
     "",
     {"key", .reason = "Guards the requests that carry their key in these headers.",
      .risk = "Less safe if a client sends one value for two operations: the second would not "
              "run."}},
    {RANKING_METHODS,
     is_plain_method,
     "default",
     ":optional",
     {"methods", .reason = "Guards these methods too, when they carry a key.",
      .risk = "Their retries then get the first answer."}},
    {RANKING_DIFFERS,
     suggestion_may_ignore,
     "",
     "",
     {"caller_ignore", .reason = "Replays to retries that differ only in these.",
      .risk = "Less safe if one says who is calling: a caller could get another's answer. Keep "
              "only those that change between attempts."}},
};

static const struct suggestion for_credentials[] = {
    {"auth_url", SLICE_INIT("/api/me"),
     "Retries came with other credentials. If tokens rotate, name an endpoint that says who is "
     "calling. If two callers chose the same key, the refusal is right.",
     "Never ignore a credential.", .is_example = true},
    {"auth_user", SLICE_INIT("json:/id"), "Where its answer names the user.",
     "Less safe unless it covers all that a token selects, such as the tenant.",
     .is_example = true},
};

static void apply_rule(const struct rule *rule, const struct ranking *ranking,
                       struct suggestions *suggestions, struct arena *arena)
{
    struct buffer list = {};
    for (size_t i = 0; i < ranking->count; i++)
        if (rule->accepts(ranked_name(&ranking->items[i])))
            buffer_printf(&list, "%s%s%s%s", list.size ? "" : rule->start,
                          list.size || *rule->start ? ", " : "", ranking->items[i].name,
                          rule->suffix);
    if (!list.size)
        return;
    struct suggestion *suggestion = &suggestions->items[suggestions->count++];
    *suggestion = rule->suggestion;
    suggestion->value = arena_take(arena, &list);
}

static bool has_credential(const struct ranking *ranking)
{
    for (size_t i = 0; i < ranking->count; i++)
        if (suggestion_looks_like_credential(ranked_name(&ranking->items[i])))
            return true;
    return false;
}

struct suggestions suggest(const struct route_tally *route, struct arena *arena)
{
    struct suggestions suggestions = {.section = SLICE("idempotency")};
    static_assert(COUNT_OF(suggestions.items) == COUNT_OF(rules) + COUNT_OF(for_credentials),
                  "every suggestion has room");
    if (route->is_rest)
        return suggestions;
    if (!slice_equal(route->name, SLICE("default"))) {
        struct buffer section = {};
        buffer_printf(&section, "route %.*s", SLICE_ARGS(route->name));
        suggestions.section = arena_take(arena, &section);
    }
    for (size_t i = 0; i < COUNT_OF(rules); i++)
        apply_rule(&rules[i], &route->rankings[rules[i].ranking], &suggestions, arena);
    if (has_credential(&route->rankings[RANKING_DIFFERS]))
        for (size_t i = 0; i < COUNT_OF(for_credentials); i++)
            suggestions.items[suggestions.count++] = for_credentials[i];
    return suggestions;
}
