#include "config/router.h"

#include "base/buffer.h"
#include "base/memory.h"

#include <search.h>
#include <strings.h>
#include <sys/param.h>

struct node {
    struct slice name;      /* first, so that a slice serves as the key to look for */
    void *children;         /* a tsearch(3) tree of nodes */
    struct node *any_child; /* for `*` */
    size_t ending_here;     /* the lowest route whose pattern ends here */
    size_t taking_rest;     /* the lowest whose pattern goes on with `**` */
};

struct router {
    void *hosts; /* nodes named "api.example.com", or ".example.com" for *.example.com */
    struct node *any_host;
    size_t max_depth;
};

typedef int comparison(const void *a, const void *b);

static int compare_segments(const void *first, const void *second)
{
    const struct slice *a = first, *b = second;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return memcmp(a->data, b->data, a->size);
}

static int compare_hosts(const void *first, const void *second)
{
    const struct slice *a = first, *b = second;
    if (a->size != b->size)
        return a->size < b->size ? -1 : 1;
    return strncasecmp(a->data, b->data, a->size);
}

static struct node *node_new(struct slice name)
{
    struct node *node = memory_alloc(sizeof *node);
    *node = (struct node){.name = name, .ending_here = ROUTER_NONE, .taking_rest = ROUTER_NONE};
    return node;
}

static void node_free(void *argument)
{
    struct node *node = argument;
    if (!node)
        return;
    tdestroy(node->children, node_free);
    node_free(node->any_child);
    free(node);
}

static struct node *node_find(void *const *tree, struct slice name, comparison *compare)
{
    struct node **found = tfind(&name, tree, compare);
    return found ? *found : nullptr;
}

static struct node *node_find_or_add(void **tree, struct slice name, comparison *compare)
{
    struct node *node = node_find(tree, name, compare);
    return node ? node : *(struct node **)memory_check(tsearch(node_new(name), tree, compare));
}

struct router *router_new(void)
{
    struct router *router = memory_zeroed(sizeof *router);
    router->any_host = node_new(SLICE(""));
    return router;
}

void router_free(struct router *router)
{
    tdestroy(router->hosts, node_free);
    node_free(router->any_host);
    free(router);
}

static struct slice without_prefix(struct slice text, struct slice prefix)
{
    return slice_after(text, slice_starts_with(text, prefix) ? prefix.size : 0);
}

void router_add(struct router *router, struct slice host, struct slice path, size_t route)
{
    struct node *node = router->any_host;
    if (host.size)
        node = node_find_or_add(&router->hosts, without_prefix(host, SLICE("*")), compare_hosts);

    path = without_prefix(path, SLICE("/"));
    for (size_t depth = 1; path.size; depth++) {
        struct slice segment = slice_cut(&path, '/');
        router->max_depth = MAX(router->max_depth, depth);
        if (slice_equal(segment, SLICE("**"))) {
            node->taking_rest = MIN(node->taking_rest, route);
            return;
        }
        if (!slice_equal(segment, SLICE("*")))
            node = node_find_or_add(&node->children, segment, compare_segments);
        else if (node->any_child)
            node = node->any_child;
        else
            node = node->any_child = node_new(segment);
    }
    node->ending_here = MIN(node->ending_here, route);
}

/* Returns the lower of `best` and what lies below `node`, which may be null. */
static size_t find_below(const struct node *node, struct slice path, size_t best)
{
    while (node) {
        best = MIN(best, node->taking_rest);
        if (!path.size)
            return MIN(best, node->ending_here);
        /* Java servers route /pay;jsessionid=1 as /pay. */
        struct slice whole = slice_cut(&path, '/'), segment = slice_cut(&whole, ';');
        if (!segment.size)
            continue;
        best = find_below(node->any_child, path, best);
        node = node_find(&node->children, segment, compare_segments);
    }
    return best;
}

size_t router_find(const struct router *router, struct slice host, struct slice path)
{
    path = without_prefix(path, SLICE("/"));
    size_t best = find_below(router->any_host, path, ROUTER_NONE);
    if (!router->hosts)
        return best;

    host.size -= host.size && host.data[host.size - 1] == '.';
    for (size_t i = 0; i < host.size; i++)
        if (i == 0 || host.data[i] == '.')
            best = find_below(node_find(&router->hosts, slice_after(host, i), compare_hosts), path,
                              best);
    return best;
}

bool router_shadows(const struct router *router, struct slice host, struct slice path, size_t route)
{
    if (path.size < 3 || !slice_equal(slice_after(path, path.size - 3), SLICE("/**")))
        return router_find(router, host, path) < route;

    /* Try each length of the rest, up to one that no pattern spells out. */
    struct buffer sample = {};
    buffer_add(&sample, slice_first(path, path.size - 3));
    bool shadowed = true;
    for (size_t extra = 0; shadowed && extra <= router->max_depth + 1; extra++) {
        shadowed = router_find(router, host, buffer_slice(&sample)) < route;
        buffer_add(&sample, SLICE("/*"));
    }
    buffer_free(&sample);
    return shadowed;
}
