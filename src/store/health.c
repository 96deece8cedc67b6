#include "store/health.h"

#include "base/clock.h"
#include "base/log.h"

enum {
    FIRST_HOLD_DOWN_MS = 1000,
    FLAP_WINDOW_MS = 60000
};

static enum store_access access_for(enum store_verb verb)
{
    if (verb == STORE_INSERT)
        return ACCESS_INSERT;
    return verb == STORE_SWAP || verb == STORE_DELETE ? ACCESS_UPDATE : ACCESS_READ;
}

/* Each failure soon after a recovery delays the next, so a flapping store cannot flood the log. */
static int64_t next_hold_down(const struct store_health *health, int64_t now_ms)
{
    if (!health->recovered_ms || now_ms - health->recovered_ms > FLAP_WINDOW_MS)
        return 0;
    int64_t longer_ms = health->hold_down_ms ? 4 * health->hold_down_ms : FIRST_HOLD_DOWN_MS;
    return longer_ms < FLAP_WINDOW_MS ? longer_ms : FLAP_WINDOW_MS;
}

static void on_failure(struct store_health *health, enum store_access needed, const char *why)
{
    health->failed_ms = clock_ms();
    if (health->failing == ACCESS_NONE) {
        health->hold_down_ms = next_hold_down(health, health->failed_ms);
        log_error("%s is failing: %s", health->name, why);
    }
    if (needed > health->failing)
        health->failing = needed;
}

static void on_success(struct store_health *health, enum store_access succeeded)
{
    int64_t now_ms = clock_ms();
    if (health->failing == ACCESS_NONE || succeeded < health->failing ||
        now_ms - health->failed_ms < health->hold_down_ms)
        return;
    health->failing = ACCESS_NONE;
    health->recovered_ms = now_ms;
    log_info("%s has recovered", health->name);
}

void health_report(struct store_health *health, enum store_verb verb,
                   const struct store_reply *reply)
{
    bool failed = reply->result == STORE_FAILED || reply->result == STORE_UNKNOWN;
    if (!failed && health->failing == ACCESS_NONE)
        return;

    pthread_mutex_lock(&health->lock);
    if (failed)
        on_failure(health, access_for(verb), reply->failure);
    else
        on_success(health, reply->result == STORE_APPLIED ? access_for(verb) : ACCESS_READ);
    pthread_mutex_unlock(&health->lock);
}
