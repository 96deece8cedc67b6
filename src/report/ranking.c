#include "report/ranking.h"

#include <stdlib.h>

void ranking_add(struct ranking *ranking, struct slice name)
{
    name = slice_first(name, RANKING_NAME_SIZE);
    struct ranked fresh = {.size = (uint8_t)name.size};
    for (size_t i = 0; i < name.size; i++)
        fresh.name[i] = (char)(name.data[i] >= ' ' && name.data[i] <= '~' ? name.data[i] : '?');

    struct ranked *item = ranking->items, *lightest = item, *end = item + ranking->count;
    for (; item < end && !slice_equal(ranked_name(item), ranked_name(&fresh)); item++)
        if (item->weight < lightest->weight)
            lightest = item;
    if (item == end) {
        item = ranking->count < RANKING_SIZE ? &ranking->items[ranking->count++] : lightest;
        fresh.weight = item->weight;
        *item = fresh;
    }
    item->count++;
    item->weight++;
    ranking->total++;
}

static int compare_items(const void *left, const void *right)
{
    const struct ranked *a = left, *b = right;
    return a->count != b->count ? (a->count < b->count ? 1 : -1) : strcmp(a->name, b->name);
}

void ranking_finish(struct ranking *ranking)
{
    /* In a flood, a name that came once is here only because it came late. */
    uint64_t least = ranking_rest(ranking) ? 2 : 1;
    qsort(ranking->items, ranking->count, sizeof *ranking->items, compare_items);
    while (ranking->count > RANKING_SHOWN ||
           (ranking->count && ranking->items[ranking->count - 1].count < least))
        ranking->count--;
}

uint64_t ranking_rest(const struct ranking *ranking)
{
    uint64_t rest = ranking->total;
    for (size_t i = 0; i < ranking->count; i++)
        rest -= ranking->items[i].count;
    return rest;
}
