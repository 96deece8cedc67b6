#include "report/print.h"

#include "base/text.h"
#include "report/suggest.h"

static const char *const figure_names[FIGURE_COUNT] = {
    [FIGURE_REQUESTS] = "requests",
    [FIGURE_OBSERVED] = "observed",
    [FIGURE_KEYED] = "with_key",
    [FIGURE_DUPLICATES_REACHED] = "duplicates_reached",
    [FIGURE_DUPLICATES_STOPPED] = "duplicates_stopped",
    [FIGURE_WOULD_REFUSE] = "would_refuse",
    [FIGURE_REFUSED] = "refused",
    [FIGURE_UNGUARDED] = "unguarded",
    [FIGURE_BYPASSED] = "bypassed",
};

static const char *const ranking_names[RANKING_COUNT] = {
    [RANKING_DUPLICATE_PATHS] = "duplicate_paths",
    [RANKING_REFUSALS] = "refusals",
    [RANKING_DIFFERS] = "differs",
    [RANKING_KEY_LIKE] = "key_like",
    [RANKING_METHODS] = "unguarded_methods",
};

/* Starts a member, or with null an element. */
static void add_name(struct buffer *out, const char *name)
{
    if (!strchr("{[", out->data[out->size - 1]))
        buffer_add_byte(out, ',');
    if (name) {
        text_add_json_string(out, slice_of(name));
        buffer_add_byte(out, ':');
    }
}

static void add_number(struct buffer *out, const char *name, uint64_t number)
{
    add_name(out, name);
    buffer_add_number(out, number);
}

static void add_string(struct buffer *out, const char *name, struct slice text)
{
    add_name(out, name);
    text_add_json_string(out, text);
}

static void add_raw(struct buffer *out, const char *name, const char *json)
{
    add_name(out, name);
    buffer_add(out, slice_of(json));
}

static void add_figures(struct buffer *out, const uint64_t figures[FIGURE_COUNT])
{
    for (size_t i = 0; i < FIGURE_COUNT; i++)
        add_number(out, figure_names[i], figures[i]);
}

static void add_ranking(struct buffer *out, const char *name, const struct ranking *ranking)
{
    add_raw(out, name, "{");
    for (size_t i = 0; i < ranking->count; i++)
        add_number(out, ranking->items[i].name, ranking->items[i].count);
    if (ranking_rest(ranking))
        add_number(out, "(others)", ranking_rest(ranking));
    buffer_add_byte(out, '}');
}

static void add_suggestions(struct buffer *out, const struct route_tally *route)
{
    struct arena arena = {};
    struct suggestions suggestions = suggest(route, &arena);
    for (size_t i = 0; i < suggestions.count; i++) {
        const struct suggestion *item = &suggestions.items[i];
        add_raw(out, nullptr, "{");
        add_string(out, "section", suggestions.section);
        add_string(out, "setting", slice_of(item->setting));
        add_string(out, "value", item->value);
        add_raw(out, "example", item->is_example ? "true" : "false");
        add_string(out, "reason", slice_of(item->reason));
        add_string(out, "risk", slice_of(item->risk));
        buffer_add_byte(out, '}');
    }
    arena_free(&arena);
}

void print_report_json(const struct tally *tally, struct buffer *out)
{
    buffer_add_byte(out, '{');
    add_number(out, "access_lines", tally->access_lines);
    add_number(out, "skipped_lines", tally->skipped_lines);
    add_number(out, "text_lines", tally->text_lines);
    add_string(out, "from", slice_of(tally->first_time));
    add_string(out, "to", slice_of(tally->last_time));
    add_figures(out, tally->figures);

    add_raw(out, "routes", "[");
    for (size_t i = 0; i < tally->route_count; i++) {
        add_raw(out, nullptr, "{");
        add_string(out, "route", tally->routes[i]->name);
        add_figures(out, tally->routes[i]->figures);
        for (size_t kind = 0; kind < RANKING_COUNT; kind++)
            add_ranking(out, ranking_names[kind], &tally->routes[i]->rankings[kind]);
        buffer_add_byte(out, '}');
    }
    buffer_add_byte(out, ']');

    add_string(out, "caution", slice_of(suggest_caution));
    add_raw(out, "suggestions", "[");
    for (size_t i = 0; i < tally->route_count; i++)
        add_suggestions(out, tally->routes[i]);
    buffer_add(out, SLICE("]}\n"));
}
