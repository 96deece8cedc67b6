#include "upstream/health.h"

#include "base/log.h"
#include "base/memory.h"

#include <pthread.h>

enum {
    RESULTS_TO_CHANGE = 2
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct health *registry;

static struct health *find_or_add(const char *upstream, struct endpoint_text address)
{
    for (struct health *known = registry; known; known = known->next)
        if (strcmp(known->upstream, upstream) == 0 &&
            strcmp(known->address.text, address.text) == 0)
            return known;
    struct health *added = memory_zeroed(sizeof *added);
    added->upstream = memory_check(strdup(upstream));
    added->address = address;
    added->next = registry;
    registry = added;
    return added;
}

struct health *health_for(const struct upstream_settings *upstream, const struct endpoint *endpoint)
{
    pthread_mutex_lock(&lock);
    struct health *health = find_or_add(upstream->name, endpoint_format(endpoint));
    pthread_mutex_unlock(&lock);
    return health;
}

void health_note(struct health *health, const char *failure)
{
    bool fails = failure != nullptr, is_first = !health->is_known;
    health->is_known = true;
    if (fails)
        error_set(&health->failure, "%s", failure);
    health->contrary_results = fails == health->is_failing ? 0 : health->contrary_results + 1;
    if (health->contrary_results < (is_first ? 1 : RESULTS_TO_CHANGE))
        return;

    health->contrary_results = 0;
    health->is_failing = fails;
    if (fails)
        log_warn("the upstream at %s fails its health check: %s", health->address.text, failure);
    else
        log_info("the upstream at %s passes its health check again", health->address.text);
}

void health_forget(struct health *health)
{
    health->is_failing = health->is_known = false;
    health->contrary_results = 0;
}
