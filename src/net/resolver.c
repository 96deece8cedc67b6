#include "net/resolver.h"

#include "base/clock.h"
#include "base/log.h"

#include <netdb.h>
#include <stdio.h>

enum {
    FRESH_MS = 1000,
    DENIED_MS = 60 * 1000, /* the addresses of a name that is gone may pass to somebody else */
    CACHE_SIZE = 32
};

struct entry {
    struct endpoint endpoint;
    bool is_failing; /* the addresses are from before the latest look-up */
    struct resolution resolution;
    int64_t fresh_until_ms;
    int64_t denied_since_ms; /* when DNS began to say that there is no such name, or 0 */
};

THREAD_POOL(resolvers, "resolver", 8);

static pthread_mutex_t cache_lock = PTHREAD_MUTEX_INITIALIZER;
static struct entry cache[CACHE_SIZE];

/* The endpoint's entry, or else the stalest. */
static struct entry *entry_for(const struct endpoint *endpoint)
{
    struct entry *stalest = cache;
    for (struct entry *entry = cache; entry < cache + CACHE_SIZE; entry++) {
        if (endpoint_equal(&entry->endpoint, endpoint))
            return entry;
        if (entry->fresh_until_ms < stalest->fresh_until_ms)
            stalest = entry;
    }
    return stalest;
}

static bool answer_at_once(const struct endpoint *endpoint, struct resolution *resolution)
{
    resolution->failure = nullptr;
    resolution->count = address_from_endpoint(resolution->addresses, endpoint);
    if (resolution->count)
        return true;

    pthread_mutex_lock(&cache_lock);
    const struct entry *entry = entry_for(endpoint);
    bool fresh = endpoint_equal(&entry->endpoint, endpoint) && entry->fresh_until_ms > clock_ms();
    if (fresh)
        *resolution = entry->resolution;
    pthread_mutex_unlock(&cache_lock);
    return fresh;
}

/* Returns getaddrinfo()'s status. */
static int ask_system(const struct endpoint *endpoint, struct resolution *resolution)
{
    char port[sizeof "65535"];
    snprintf(port, sizeof port, "%u", endpoint->port);
    struct addrinfo hints = {.ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV}, *first;
    int status = getaddrinfo(endpoint->name, port, &hints, &first);
    if (status != 0) {
        resolution->failure = gai_strerror(status);
        return status;
    }
    for (const struct addrinfo *each = first; each && resolution->count < RESOLVER_MAX_ADDRESSES;
         each = each->ai_next) {
        struct address *address = &resolution->addresses[resolution->count++];
        memcpy(address, each->ai_addr, each->ai_addrlen);
        address->size = each->ai_addrlen;
    }
    freeaddrinfo(first);
    return 0;
}

/* Notes a failed look-up. Returns whether the entry's addresses stand in for it. */
static bool outlasts_failure(struct entry *entry, int status)
{
    if ((status == EAI_NONAME || status == EAI_NODATA) && !entry->denied_since_ms)
        entry->denied_since_ms = clock_ms();
    return entry->resolution.count &&
           (!entry->denied_since_ms || clock_ms() - entry->denied_since_ms < DENIED_MS);
}

void resolver_wait(const struct endpoint *endpoint, struct resolution *resolution)
{
    if (answer_at_once(endpoint, resolution))
        return;
    int status = ask_system(endpoint, resolution);

    pthread_mutex_lock(&cache_lock);
    struct entry *entry = entry_for(endpoint);
    bool keeps = status != 0 && endpoint_equal(&entry->endpoint, endpoint) &&
                 outlasts_failure(entry, status);
    bool began_failing = keeps && !entry->is_failing;
    if (keeps)
        *resolution = entry->resolution;
    else
        *entry = (struct entry){.endpoint = *endpoint, .resolution = *resolution};
    entry->is_failing = keeps;
    entry->fresh_until_ms = clock_ms() + FRESH_MS;
    pthread_mutex_unlock(&cache_lock);

    if (began_failing)
        log_warn("cannot look up %s: %s; using its last known addresses", endpoint->name,
                 gai_strerror(status));
}

bool resolver_fall_back(const struct endpoint *endpoint, struct resolution *resolution)
{
    pthread_mutex_lock(&cache_lock);
    struct entry *entry = entry_for(endpoint);
    bool known = endpoint_equal(&entry->endpoint, endpoint) && entry->resolution.count;
    if (known) {
        *resolution = entry->resolution;
        entry->fresh_until_ms = clock_ms() + FRESH_MS;
    }
    pthread_mutex_unlock(&cache_lock);
    return known;
}

static void look_up(struct job *job)
{
    struct lookup *lookup = CONTAINER_OF(job, struct lookup, job);
    resolver_wait(&lookup->endpoint, &lookup->resolution);
}

bool resolver_start(struct loop *loop, struct lookup *lookup)
{
    if (answer_at_once(&lookup->endpoint, &lookup->resolution))
        return true;
    lookup->job.work = look_up;
    thread_pool_run(&resolvers, loop, &lookup->job);
    return false;
}
