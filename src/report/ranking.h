/* Counts the most frequent names in a stream, in fixed memory, by the Space-Saving algorithm. Any
 * name that makes up more than one in RANKING_SIZE is kept, however many others come. */
#pragma once

#include "base/slice.h"

enum {
    RANKING_SIZE = 32,
    RANKING_SHOWN = 8,
    RANKING_NAME_SIZE = 72
};

struct ranked {
    uint64_t count;  /* since it took this place, so never too high */
    uint64_t weight; /* that, plus the weight of the name that it pushed out */
    uint8_t size;
    char name[RANKING_NAME_SIZE + 1];
};

/* A zeroed ranking is empty. */
struct ranking {
    uint64_t total;
    size_t count;
    struct ranked items[RANKING_SIZE];
};

/* The name is cut to fit, and has `?` for each byte that is not printable ASCII. */
void ranking_add(struct ranking *ranking, struct slice name);

/* Leaves the most frequent names, in order. Nothing may be added afterwards. */
void ranking_finish(struct ranking *ranking);

/* How much of the total no item accounts for. */
uint64_t ranking_rest(const struct ranking *ranking);

static inline struct slice ranked_name(const struct ranked *item)
{
    return (struct slice){item->name, item->size};
}
