#include "report/tally.h"

#include "base/memory.h"
#include "config/input.h"
#include "engine/outcome.h"
#include "http/message.h"
#include "report/access_line.h"

#include <search.h>

/* Each is a route, or a name alone, with which a route starts. */
static int compare_names(const void *a, const void *b)
{
    return slice_compare(*(const struct slice *)a, *(const struct slice *)b);
}

static struct route_tally *find_route(struct tally *tally, struct slice name)
{
    struct route_tally **found = tfind(&name, &tally->by_name, compare_names);
    if (found)
        return *found;
    if (tally->route_count > TALLY_MOST_ROUTES)
        return tally->routes[TALLY_MOST_ROUTES];

    bool is_rest = tally->route_count == TALLY_MOST_ROUTES;
    name = is_rest ? SLICE("(others)") : name;
    struct route_tally *route = memory_zeroed(sizeof *route + name.size);
    route->name = (struct slice){memcpy(route + 1, name.data, name.size), name.size};
    route->is_rest = is_rest;
    memory_check(tsearch(route, &tally->by_name, compare_names));
    return tally->routes[tally->route_count++] = route;
}

static void note_time(struct tally *tally, struct slice time)
{
    static const char shape[CLOCK_TEXT_SIZE] = "0000-00-00T00:00:00.000Z";
    if (time.size != sizeof shape - 1)
        return;
    for (size_t i = 0; i < time.size; i++)
        if (shape[i] == '0' ? !ascii_is_digit(time.data[i]) : time.data[i] != shape[i])
            return;
    if (!tally->first_time[0] || memcmp(time.data, tally->first_time, time.size) < 0)
        memcpy(tally->first_time, time.data, time.size);
    if (memcmp(time.data, tally->last_time, time.size) > 0)
        memcpy(tally->last_time, time.data, time.size);
}

/* OUTCOME_COUNT if there is none of that name. */
static enum outcome outcome_named(struct slice name)
{
    enum outcome outcome = 0;
    while (outcome < OUTCOME_COUNT && !slice_equal(outcome_name(outcome), name))
        outcome++;
    return outcome;
}

/* The same request again, from the same caller. */
static bool is_duplicate(enum outcome outcome, const struct access_line *line)
{
    if (outcome == OUTCOME_UNKNOWN) /* the attempt that made the key unknown has a cause */
        return slice_equal(line->code, SLICE("outcome_unknown")) && !line->cause.size;
    return outcome == OUTCOME_REPLAYED || outcome == OUTCOME_CONFLICT ||
           (outcome == OUTCOME_NOT_STORED && line->code.size);
}

/* Empty if it was not refused. A failure of the upstream has a code too, but is none of the proxy's
 * doing. A refusal by `auth_url` has none, being relayed. */
static struct slice refusal_name(enum outcome outcome, const struct access_line *line)
{
    if (slice_equal(line->auth, SLICE("refused")))
        return SLICE("auth_refused");
    bool is_refusal = outcome == OUTCOME_MISMATCH || outcome == OUTCOME_REJECTED ||
                      outcome == OUTCOME_STORE_ERROR || is_duplicate(outcome, line);
    return is_refusal ? line->code : SLICE("");
}

/* A request that ends before it is identified has no id. One with a malformed head has no route. */
static bool had_key(enum outcome outcome, const struct access_line *line)
{
    return line->id.size || (outcome != OUTCOME_PASSED && line->route.size &&
                             !slice_equal(line->code, SLICE("key_missing")));
}

static void rank_items(struct ranking *ranking, struct slice list)
{
    for (struct slice item; slice_next_item(&list, &item);)
        ranking_add(ranking, item);
}

static void count_line(struct route_tally *route, enum outcome outcome,
                       const struct access_line *line)
{
    bool is_observed = line->would.size;
    bool has_other_method = slice_equal(line->unguarded_method, SLICE("true"));
    route->figures[FIGURE_REQUESTS]++;
    route->figures[FIGURE_OBSERVED] += is_observed;
    route->figures[FIGURE_KEYED] += had_key(outcome, line);
    route->figures[FIGURE_UNGUARDED] += has_other_method || line->key_like.size;
    route->figures[FIGURE_BYPASSED] += outcome == OUTCOME_BYPASSED;
    if (is_duplicate(outcome, line)) {
        route->figures[is_observed ? FIGURE_DUPLICATES_REACHED : FIGURE_DUPLICATES_STOPPED]++;
        if (is_observed)
            ranking_add(&route->rankings[RANKING_DUPLICATE_PATHS], line->path);
    }
    struct slice refusal = refusal_name(outcome, line);
    if (refusal.size) {
        route->figures[is_observed ? FIGURE_WOULD_REFUSE : FIGURE_REFUSED]++;
        ranking_add(&route->rankings[RANKING_REFUSALS], refusal);
    }
    rank_items(&route->rankings[RANKING_DIFFERS], line->differs);
    rank_items(&route->rankings[RANKING_KEY_LIKE], line->key_like);
    if (has_other_method)
        ranking_add(&route->rankings[RANKING_METHODS], line->method);
}

static bool add_line(struct tally *tally, const struct access_line *line)
{
    struct slice route = line->route.size ? line->route : SLICE("default");
    if (!input_is_section_name(route))
        return false;
    enum outcome outcome = outcome_named(line->would.size ? line->would : line->outcome);
    note_time(tally, line->time);
    if (line->would.size || outcome != OUTCOME_PASSED || !method_is_safe(line->method))
        count_line(find_route(tally, route), outcome, line);
    return true;
}

void tally_add(struct tally *tally, struct slice text)
{
    uint64_t memory[1024];
    struct arena arena;
    arena_init(&arena, memory, sizeof memory);
    struct access_line line;
    if (access_line_read(text, &line, &arena) && add_line(tally, &line)) {
        tally->access_lines++;
    } else {
        tally->skipped_lines++;
        tally->text_lines += access_line_is_text(text);
        tally->binary_lines += text.size && memchr(text.data, '\0', text.size);
    }
    arena_free(&arena);
}

static int compare_importance(const void *left, const void *right)
{
    static const enum figure order[] = {
        FIGURE_DUPLICATES_REACHED, FIGURE_BYPASSED, FIGURE_WOULD_REFUSE,
        FIGURE_UNGUARDED,          FIGURE_REFUSED,  FIGURE_REQUESTS};
    const struct route_tally *a = *(struct route_tally *const *)left;
    const struct route_tally *b = *(struct route_tally *const *)right;
    for (size_t i = 0; i < COUNT_OF(order); i++)
        if (a->figures[order[i]] != b->figures[order[i]])
            return a->figures[order[i]] < b->figures[order[i]] ? 1 : -1;
    return compare_names(a, b);
}

void tally_finish(struct tally *tally)
{
    qsort(tally->routes, tally->route_count, sizeof(struct route_tally *), compare_importance);
    for (size_t i = 0; i < tally->route_count; i++) {
        for (size_t figure = 0; figure < FIGURE_COUNT; figure++)
            tally->figures[figure] += tally->routes[i]->figures[figure];
        for (size_t kind = 0; kind < RANKING_COUNT; kind++)
            ranking_finish(&tally->routes[i]->rankings[kind]);
    }
}

void tally_free(struct tally *tally)
{
    tdestroy(tally->by_name, free);
}
