#include "store/health.h"

#include "base/clock.h"
#include "base/log.h"

enum {
    FIRST_PROBATION_MS = 1000,
    RELAPSE_WINDOW_MS = 60000
};

static enum store_ability ability_for(enum store_verb verb)
{
    if (verb == STORE_INSERT)
        return ABILITY_INSERT;
    return verb == STORE_SWAP || verb == STORE_DELETE ? ABILITY_UPDATE : ABILITY_READ;
}

/* Each relapse makes the next recovery harder to earn, so a flapping store cannot flood the log. */
static int64_t next_probation(const struct store_health *health, int64_t now_ms)
{
    if (!health->recovered_ms || now_ms - health->recovered_ms > RELAPSE_WINDOW_MS)
        return 0;
    int64_t longer_ms = health->probation_ms ? 4 * health->probation_ms : FIRST_PROBATION_MS;
    return longer_ms < RELAPSE_WINDOW_MS ? longer_ms : RELAPSE_WINDOW_MS;
}

static void note_failure(struct store_health *health, enum store_ability needed, const char *why)
{
    health->failed_ms = clock_ms();
    if (health->lost == ABILITY_NONE) {
        health->probation_ms = next_probation(health, health->failed_ms);
        log_error("the store is failing: %s", why);
    }
    if (needed > health->lost)
        health->lost = needed;
}

static void note_success(struct store_health *health, enum store_ability shown)
{
    int64_t now_ms = clock_ms();
    if (health->lost == ABILITY_NONE || shown < health->lost ||
        now_ms - health->failed_ms < health->probation_ms)
        return;
    health->lost = ABILITY_NONE;
    health->recovered_ms = now_ms;
    log_info("the store has recovered");
}

void health_report(struct store_health *health, enum store_verb verb,
                   const struct store_reply *reply)
{
    bool failed = reply->result == STORE_FAILED || reply->result == STORE_UNKNOWN;
    if (!failed && health->lost == ABILITY_NONE)
        return;

    pthread_mutex_lock(&health->lock);
    if (failed)
        note_failure(health, ability_for(verb), reply->failure);
    else
        note_success(health, reply->result == STORE_APPLIED ? ability_for(verb) : ABILITY_READ);
    pthread_mutex_unlock(&health->lock);
}
