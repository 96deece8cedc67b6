#include "report/print.h"

#include "base/memory.h"
#include "base/text.h"
#include "report/suggest.h"

#include <stdio.h>

enum {
    PAGE_WIDTH = 79,
    LABEL_WIDTH = 38,
    MOST_PATHS = 3
};

static constexpr int BAR_WIDTH = 20;

struct grouped {
    char text[2 * TEXT_NUMBER_SIZE];
};

/* With commas between thousands. */
static struct grouped grouped(uint64_t number)
{
    char space[TEXT_NUMBER_SIZE];
    struct slice digits = text_number(number, space);
    struct grouped result = {};
    for (size_t i = 0, size = 0; i < digits.size; i++) {
        if (i && (digits.size - i) % 3 == 0)
            result.text[size++] = ',';
        result.text[size++] = digits.data[i];
    }
    return result;
}

static const char *plural(uint64_t count)
{
    return count == 1 ? "" : "s";
}

/* Wraps the words, and starts each line with `margin`. */
[[gnu::format(printf, 3, 4)]] static void add_paragraph(struct buffer *out, const char *margin,
                                                        const char *format, ...)
{
    char text[512];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);

    size_t column = 0;
    for (struct slice rest = slice_of(text); rest.size;) {
        struct slice word = slice_cut(&rest, ' ');
        if (column && column + 1 + word.size > PAGE_WIDTH) {
            buffer_add_byte(out, '\n');
            column = 0;
        }
        const char *gap = column ? " " : margin;
        buffer_printf(out, "%s%.*s", gap, SLICE_ARGS(word));
        column += strlen(gap) + word.size;
    }
    buffer_add_byte(out, '\n');
}

/* With a bar for its share of `whole`, unless that is 0. */
static void add_row(struct buffer *out, int indent, const char *label, uint64_t count,
                    uint64_t whole)
{
    if (indent + (int)strlen(label) > LABEL_WIDTH) {
        buffer_printf(out, "%*s%s\n", indent, "", label);
        label = "";
    }
    buffer_printf(out, "%*s%-*s%12s", indent, "", LABEL_WIDTH - indent, label, grouped(count).text);
    if (whole) {
        /* Rounding must not make a few look like none, or most like all. */
        double share = (double)count / (double)whole;
        if (count && share < 0.001)
            buffer_add(out, SLICE("  <0.1% "));
        else
            buffer_printf(out, " %5.1f%% ", count < whole && share > 0.999 ? 99.9 : 100 * share);
        int filled = count && share * BAR_WIDTH < 1 ? 1 : (int)(share * BAR_WIDTH);
        for (int i = 0; i < BAR_WIDTH; i++)
            buffer_add_byte(out, i < filled ? '#' : '.');
    }
    buffer_add_byte(out, '\n');
}

static void add_ranking(struct buffer *out, int indent, const struct ranking *ranking, size_t most)
{
    uint64_t rest = ranking->total;
    for (size_t i = 0; i < ranking->count && i < most; i++) {
        add_row(out, indent, ranking->items[i].name, ranking->items[i].count, 0);
        rest -= ranking->items[i].count;
    }
    if (rest && ranking->count)
        add_row(out, indent, "(others)", rest, 0);
}

static const char *explain(const char *code)
{
    static const char *const reasons[][2] = {
        {"in_progress", "the first was still running; see wait"},
        {"request_mismatch", "the key came with another request; see fingerprint_ignore"},
        {"caller_mismatch", "the key came again, with other headers or credentials"},
        {"key_missing", "no key, and required is on"},
        {"key_invalid", "a malformed key; see max_key_length"},
        {"request_too_large", "the body is over max_request_body"},
        {"response_not_stored", "the first answer was not kept; see max_stored_response"},
        {"outcome_unknown", "the first may or may not have run; see settle_url"},
        {"store_unavailable", "the store failed, so duplicates among these are not counted"},
        {"auth_unavailable", "auth_url did not say who is calling"},
        {"auth_refused", "auth_url answered 401, 403 or a redirect"},
        {"overloaded", "no room to run it, or only to observe it; see max_buffered"},
    };
    for (size_t i = 0; i < COUNT_OF(reasons); i++)
        if (strcmp(reasons[i][0], code) == 0)
            return reasons[i][1];
    return nullptr;
}

static void add_refusals(struct buffer *out, const struct route_tally *route)
{
    const struct ranking *refusals = &route->rankings[RANKING_REFUSALS];
    for (size_t i = 0; i < refusals->count; i++) {
        const struct ranked *item = &refusals->items[i];
        add_row(out, 4, item->name, item->count, 0);
        const char *reason = explain(item->name);
        if (reason)
            buffer_printf(out, "      (%s)\n", reason);
        if (strcmp(item->name, "caller_mismatch") == 0)
            add_ranking(out, 6, &route->rankings[RANKING_DIFFERS], RANKING_SHOWN);
    }
    if (ranking_rest(refusals))
        add_row(out, 4, "(others)", ranking_rest(refusals), 0);
}

static void add_figure(struct buffer *out, const struct route_tally *route, enum figure figure,
                       const char *label)
{
    if (route->figures[figure] || figure == FIGURE_KEYED)
        add_row(out, 2, label, route->figures[figure], route->figures[FIGURE_REQUESTS]);
}

static void add_route(struct buffer *out, const struct route_tally *route)
{
    uint64_t requests = route->figures[FIGURE_REQUESTS], observed = route->figures[FIGURE_OBSERVED];
    buffer_add_byte(out, '\n');
    add_paragraph(out, "", "Route %.*s: %s request%s, %s", SLICE_ARGS(route->name),
                  grouped(requests).text, plural(requests),
                  observed == requests ? "observed"
                  : observed           ? "observed and enforced"
                                       : "enforced");
    add_figure(out, route, FIGURE_DUPLICATES_REACHED, "Duplicates that got through");
    add_ranking(out, 4, &route->rankings[RANKING_DUPLICATE_PATHS], MOST_PATHS);
    add_figure(out, route, FIGURE_BYPASSED, "Unguarded while the store failed");
    add_figure(out, route, FIGURE_WOULD_REFUSE, "Would be refused");
    add_figure(out, route, FIGURE_REFUSED, "Refused");
    add_refusals(out, route);
    add_figure(out, route, FIGURE_UNGUARDED, "Key header or method not guarded");
    add_ranking(out, 4, &route->rankings[RANKING_KEY_LIKE], RANKING_SHOWN);
    add_ranking(out, 4, &route->rankings[RANKING_METHODS], RANKING_SHOWN);
    add_figure(out, route, FIGURE_DUPLICATES_STOPPED, "Duplicates stopped");
    add_figure(out, route, FIGURE_KEYED, "With a key");
    if (observed < requests)
        buffer_add(out, SLICE("    (when enforcing, only access = all logs those that pass without "
                              "one)\n"));
}

static void add_headline(struct buffer *out, uint64_t count, const char *noun, const char *rest)
{
    add_paragraph(out, "", "%s %s%s %s.", grouped(count).text, noun, plural(count), rest);
}

static void add_summary(struct buffer *out, const struct tally *tally)
{
    const uint64_t *figures = tally->figures;
    if (figures[FIGURE_OBSERVED])
        add_headline(out, figures[FIGURE_DUPLICATES_REACHED], "duplicate",
                     "reached the application");
    if (figures[FIGURE_BYPASSED])
        add_headline(out, figures[FIGURE_BYPASSED], "request", "met a failing store, unguarded");
    if (figures[FIGURE_OBSERVED])
        add_headline(out, figures[FIGURE_WOULD_REFUSE], "request", "would be refused");
    if (figures[FIGURE_UNGUARDED])
        add_headline(out, figures[FIGURE_UNGUARDED], "request",
                     "had a key header or a method that is not guarded");
    if (figures[FIGURE_OBSERVED] < figures[FIGURE_REQUESTS]) {
        add_headline(out, figures[FIGURE_DUPLICATES_STOPPED], "duplicate", "stopped");
        add_headline(out, figures[FIGURE_REFUSED], "request", "refused");
    }

    buffer_printf(out, "%sRead %s access line%s", figures[FIGURE_REQUESTS] ? "\n" : "",
                  grouped(tally->access_lines).text, plural(tally->access_lines));
    if (tally->first_time[0])
        buffer_printf(out, ", %.10s %.5s to %.10s %.5s UTC", tally->first_time,
                      strchr(tally->first_time, 'T') + 1, tally->last_time,
                      strchr(tally->last_time, 'T') + 1);
    buffer_add(out, SLICE(".\n"));
    if (tally->skipped_lines)
        buffer_printf(out, "Skipped %s other line%s.\n", grouped(tally->skipped_lines).text,
                      plural(tally->skipped_lines));
    if (tally->text_lines)
        add_headline(out, tally->text_lines, "access line",
                     "among them had the format text; set [log] format = json");
}

static void add_section(struct buffer *out, const struct suggestions *suggestions)
{
    buffer_printf(out, "\n[%.*s]\n", SLICE_ARGS(suggestions->section));
    for (size_t i = 0; i < suggestions->count; i++) {
        const struct suggestion *item = &suggestions->items[i];
        add_paragraph(out, "# ", "%s", item->reason);
        add_paragraph(out, "# ", "%s", item->risk);
        buffer_printf(out, "%s%s = %.*s\n", item->is_example ? "# " : "", item->setting,
                      SLICE_ARGS(item->value));
    }
}

static void add_suggestions(struct buffer *out, const struct tally *tally)
{
    bool has_any = false;
    struct arena arena = {};
    buffer_add_byte(out, '\n');
    for (size_t i = 0; i < tally->route_count; i++) {
        struct suggestions suggestions = suggest(tally->routes[i], &arena);
        if (!suggestions.count)
            continue;
        if (!has_any)
            add_paragraph(out, "# ", "Suggested settings. %s", suggest_caution);
        has_any = true;
        add_section(out, &suggestions);
    }
    if (!has_any)
        buffer_add(out, SLICE("No settings to suggest.\n"));
    arena_free(&arena);
}

void print_report_text(const struct tally *tally, struct buffer *out)
{
    add_summary(out, tally);
    for (size_t i = 0; i < tally->route_count; i++)
        add_route(out, tally->routes[i]);
    add_suggestions(out, tally);
}
