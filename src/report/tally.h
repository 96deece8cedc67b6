/* What access lines add up to, for each route, in bounded memory. A zeroed tally is empty. */
#pragma once

#include "base/clock.h"
#include "report/ranking.h"

enum {
    TALLY_MOST_ROUTES = 1000 /* further ones are counted together */
};

enum figure {
    FIGURE_REQUESTS, /* without reads, which need no key */
    FIGURE_OBSERVED,
    FIGURE_KEYED,
    FIGURE_DUPLICATES_REACHED,
    FIGURE_DUPLICATES_STOPPED,
    FIGURE_WOULD_REFUSE,
    FIGURE_REFUSED,
    FIGURE_UNGUARDED, /* with a header that looks like a key, or a key on another method */
    FIGURE_BYPASSED,
    FIGURE_COUNT
};

enum ranking_kind {
    RANKING_DUPLICATE_PATHS,
    RANKING_REFUSALS,
    RANKING_DIFFERS,
    RANKING_KEY_LIKE,
    RANKING_METHODS,
    RANKING_COUNT
};

struct route_tally {
    struct slice name;
    bool is_rest; /* stands for the routes past the limit */
    uint64_t figures[FIGURE_COUNT];
    struct ranking rankings[RANKING_COUNT];
};

struct tally {
    uint64_t access_lines, skipped_lines;
    uint64_t text_lines, binary_lines; /* among the skipped */
    uint64_t figures[FIGURE_COUNT];    /* of all routes, once finished */
    char first_time[CLOCK_TEXT_SIZE], last_time[CLOCK_TEXT_SIZE];
    struct route_tally *routes[TALLY_MOST_ROUTES + 1];
    size_t route_count;
    void *by_name; /* for tsearch() */
};

/* Takes any line of a log, without its end. */
void tally_add(struct tally *tally, struct slice text);

/* Puts what matters most first. Nothing may be added afterwards. */
void tally_finish(struct tally *tally);

void tally_free(struct tally *tally);
