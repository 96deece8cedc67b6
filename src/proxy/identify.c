#include "proxy/advice.h"
#include "proxy/exchange.h"
#include "proxy/refusal.h"

#include <sys/param.h>

enum {
    /* Identifying more than this would hold up the worker's other requests. */
    INLINE_LIMIT = 256 * 1024,
    /* It can take several times a body's size, so larger ones go one at a time. */
    PARALLEL_LIMIT = 6 * 1024 * 1024,
    WORST_MEMORY_RATIO = 19, /* a decoded copy, two more, and 32 bytes for each field of two */
    DEFLATE_BEST_RATIO = 1032,
    /* A look at the store spares a replay its reading, and costs a first run about an eighth of
     * one. So but for very large bodies, a worker looks only while it sees replays. */
    LOOKS_PER_REPLAY = 8,
    MOST_LOOKS_LEFT = 64
};

THREAD_POOL(helpers, "identify", 3);
THREAD_POOL(large_body_helper, "identify-large", 1);
THREAD_POOL(shadow_helper, "identify-shadow", 1); /* no real request waits behind a shadow */

static void handle_keyless(struct exchange *exchange)
{
    if (exchange->identify.status == KEY_INVALID) {
        refuse_with(exchange, REFUSAL_KEY_INVALID, exchange->identify.key_error->text);
    } else if (policy_requires_key(exchange->policy, exchange->request.method)) {
        refuse_with(exchange, REFUSAL_KEY_MISSING, exchange->route->identity.key.text);
    } else {
        exchange->mode = MODE_PASS;
        pass_begin(exchange);
    }
}

bool identify_head(struct exchange *exchange)
{
    struct identify *identify = &exchange->identify;
    identify->key_error = arena_alloc(&exchange->arena, sizeof *identify->key_error);
    identify->status =
        identity_peek(&exchange->route->identity, &exchange->request, identify->key_error);
    if (identify->status != KEY_FOUND)
        handle_keyless(exchange);
    return identify->status == KEY_FOUND;
}

/* May run on another thread, so it writes only what on_computed() reads. */
static void compute(struct job *job)
{
    struct exchange *exchange = CONTAINER_OF(job, struct exchange, identify.job);
    struct identify *identify = &exchange->identify;
    if (exchange->claims.owner) { /* it has been to the store */
        identity_complete(&identify->identity);
        if (identify->previous)
            identity_complete(identify->previous);
        return;
    }
    struct identity_input input = {.request = &exchange->request,
                                   .normal_path = exchange->normal_path,
                                   .body = buffer_slice(&exchange->upload.body),
                                   .max_decoded_size = (size_t)exchange->policy->max_request_body,
                                   .is_observed = exchange->observation,
                                   .may_stay_partial = identify->may_stay_partial,
                                   .peer_is_trusted = exchange_trusts_peer(exchange),
                                   .user =
                                       exchange->auth.has_user ? &exchange->auth.user : nullptr};
    identify->status = identity_compute(&exchange->route->identity, &input, &identify->identity,
                                        identify->key_error);
    if (identify->status == KEY_FOUND && identify->previous)
        identify->status = identity_compute(exchange->route->previous_identity, &input,
                                            identify->previous, identify->key_error);
}

/* What the body may decode to. */
static size_t largest_size(const struct exchange *exchange)
{
    size_t size = exchange->upload.body.size;
    if (!headers_find(&exchange->request.headers, HEADER_CONTENT_ENCODING))
        return size;
    return MAX(size, MIN(size * DEFLATE_BEST_RATIO, (size_t)exchange->policy->max_request_body));
}

/* An admitted request is not refused for this memory. Helpers work side by side only while there is
 * plenty of room for the worst case; otherwise they take turns. */
static void compute_on_helper(struct job *job)
{
    static pthread_mutex_t turn = PTHREAD_MUTEX_INITIALIZER;
    size_t worst =
        WORST_MEMORY_RATIO * largest_size(CONTAINER_OF(job, struct exchange, identify.job));
    struct budget_hold hold = {};
    if (budget_used() + worst <= budget_limit() / 2 && budget_try(&hold, worst)) {
        compute(job);
        budget_set(&hold, 0);
        return;
    }
    pthread_mutex_lock(&turn);
    compute(job);
    pthread_mutex_unlock(&turn);
}

static void handle_keyed(struct exchange *exchange)
{
    if (exchange->observation && exchange->observation->has_unguarded_method) {
        exchange->claims.identities[PLACE_CURRENT] = &exchange->identify.identity; /* for the log */
        exchange_end(exchange);
        return;
    }
    if (!exchange->claims.owner)
        advice_survey_caller(exchange->route, &exchange->identify.identity);
    claim_begin(exchange);
}

static void on_computed(struct job *job)
{
    struct exchange *exchange = CONTAINER_OF(job, struct exchange, identify.job);
    struct identify *identify = &exchange->identify;
    identify->is_on_helper = false;
    if (exchange->step == STEP_DONE) {
        loop_defer(job->loop, &exchange->disposal);
    } else if (identify->status == KEY_NEEDS_USER) {
        auth_begin(exchange);
    } else if (identify->status == KEY_FOUND) {
        handle_keyed(exchange);
    } else {
        handle_keyless(exchange);
    }
}

static bool is_worth_a_look(const struct exchange *exchange)
{
    const struct exchanges *exchanges = exchange->exchanges;
    bool is_moving = exchange->identify.previous || exchanges->previous_claims != exchanges->claims;
    return !is_moving && !exchange->observation &&
           (exchanges->looks_left || exchange->upload.body.size > INLINE_LIMIT);
}

void identify_note_result(struct exchange *exchange, const struct claim_step *step)
{
    struct identify *identify = &exchange->identify;
    int *looks_left = &exchange->exchanges->looks_left;
    bool is_lost = step->event == CLAIM_LOST;
    if (is_lost && step->verdict == VERDICT_UNDECIDED) {
        bool is_previous = identify->previous && exchange->claims.found_in == PLACE_PREVIOUS;
        identity_expect(is_previous ? identify->previous : &identify->identity,
                        &step->finding.record.digests, &step->finding.caller_key);
    }
    if (!identify->identity.digests.has_bytes)
        return;
    if (is_lost && step->verdict == VERDICT_REPLAY)
        *looks_left = MIN(*looks_left + LOOKS_PER_REPLAY, MOST_LOOKS_LEFT);
    else if (step->event == CLAIM_FOUND_NOTHING)
        *looks_left = MAX(*looks_left - 1, 0);
}

void identify_begin(struct exchange *exchange)
{
    struct identify *identify = &exchange->identify;
    exchange_move(exchange, STEP_IDENTIFY);
    if (exchange->route->identity.has_user && !exchange->auth.has_user)
        auth_recall(exchange);
    if (exchange->route->previous_identity && !identify->previous)
        identify->previous = arena_zeroed(&exchange->arena, sizeof *identify->previous);
    identify->may_stay_partial = is_worth_a_look(exchange);
    size_t size = largest_size(exchange);
    if (size <= INLINE_LIMIT) {
        compute(&identify->job);
        on_computed(&identify->job);
        return;
    }
    identify->is_on_helper = true;
    identify->job = (struct job){.work = exchange->observation ? compute : compute_on_helper,
                                 .finish = on_computed};
    thread_pool_run(exchange->observation   ? &shadow_helper
                    : size > PARALLEL_LIMIT ? &large_body_helper
                                            : &helpers,
                    exchange->exchanges->loop, &identify->job);
}

void identify_free(struct identify *identify)
{
    identity_free(&identify->identity);
    if (identify->previous)
        identity_free(identify->previous);
}
