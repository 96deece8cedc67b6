#include "proxy/advice.h"

#include "identity/selector.h"

#include <stdatomic.h>

enum {
    SURVEYED_REQUESTS = 100,
    MOST_ADVISED_NAMES = 256 /* clients choose the names, so they could fill memory and the log */
};

void advice_survey_caller(const struct route *route, const struct identity *identity)
{
    struct caller_survey *survey = route->caller_survey;
    if (survey->requests >= SURVEYED_REQUESTS)
        return;
    survey->accounted_for |= identity->selectors_found;
    if (++survey->requests != SURVEYED_REQUESTS && !identity->fell_back)
        return;

    const struct selectors *caller = &route->identity.caller;
    uint64_t accounted_for = atomic_exchange(&survey->accounted_for, UINT64_MAX);
    for (size_t i = 0; i < caller->count && i < CALLER_SURVEYED_SELECTORS; i++)
        if (caller->items[i].name.size && !(accounted_for >> i & 1))
            log_warn("caller names %.*s, which no guarded request on the route %s has had so far; "
                     "check its spelling. A request with nothing that caller names is told apart "
                     "by all its headers",
                     SLICE_ARGS(caller->items[i].text), route->name);
}

static bool is_first_time(struct slice selector)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static struct arena arena;
    static struct slice advised[MOST_ADVISED_NAMES];
    static size_t count;

    pthread_mutex_lock(&lock);
    bool is_first = count < MOST_ADVISED_NAMES;
    for (size_t i = 0; is_first && i < count; i++)
        is_first = !slice_equal(advised[i], selector);
    if (is_first)
        advised[count++] = arena_copy(&arena, selector);
    pthread_mutex_unlock(&lock);
    return is_first;
}

void advice_on_differences(const struct caller_differences *differences)
{
    for (size_t i = 0; i < differences->count; i++) {
        struct slice selector = differences->items[i].selector;
        if (differences->items[i].may_be_ignored && is_first_time(selector))
            log_warn("a retry got 422 because %s differs. If that changes between attempts, and "
                     "does not say who is calling, add: caller_ignore = %s",
                     selector.data, selector.data);
    }
}
