#include "claims/claims.h"

#include "base/budget.h"
#include "base/clock.h"
#include "base/freelist.h"
#include "base/log.h"
#include "base/metrics.h"
#include "base/text.h"
#include "claims/history.h"
#include "claims/watch.h"

struct claims {
    struct loop *loop;
    struct store_session *session;
    struct watches watches;
    struct lane writes;     /* of pieces */
    struct fetches fetches; /* with a lane of their own, so that neither starves the other */
    struct list all;
    struct list observed; /* apart from those, since a stop does not wait for them */
    struct task *drained;
    bool closing;
};

/* What a claim needs for a response that goes in pieces. */
struct large_write {
    struct claim *claim;
    struct shared_body *body;
    struct transfer transfer;
    struct timer patience; /* the request's */
};

struct claim {
    struct claims *claims;
    struct list link;
    struct claim_state state;
    struct store_op op;
    bool op_under_way;
    struct timer timer; /* until the next operation */

    struct watcher watcher;
    struct large_write *large;

    bool is_pending; /* counted as a pending write */
    struct budget_hold hold;
    claim_callback *on_event;
    void *owner;
};

/* A claim that has outlived its request counts for itself. */
static void account(struct claim *claim, enum claim_phase phase)
{
    const struct claim_state *state = &claim->state;
    bool is_pending = phase == CLAIM_RETRYING;
    if (is_pending != claim->is_pending)
        metric_add(METRIC_PENDING_WRITES, is_pending ? 1 : -1);
    claim->is_pending = is_pending;
    bool is_orphan = is_pending || phase == CLAIM_SWEEPING;
    budget_set(&claim->hold,
               is_orphan ? sizeof *claim + state->running.capacity + state->settled.capacity : 0);
}

static void large_write_free(struct large_write *large)
{
    if (!large)
        return;
    transfer_cancel(&large->transfer);
    timer_stop(&large->patience);
    sealer_free(large->transfer.source);
    shared_body_release(large->body);
    free(large);
}

static void claim_free(struct claim *claim)
{
    struct claims *claims = claim->claims;
    account(claim, CLAIM_OVER);
    large_write_free(claim->large);
    watcher_cancel(&claim->watcher);
    timer_stop(&claim->timer);
    list_remove(&claim->link);
    if (claims->drained && !claim->state.is_observed && list_empty(&claims->all))
        loop_defer(claims->loop, claims->drained);
    claim_state_free(&claim->state);
    freelist_free(claim);
}

static void submit(struct claim *claim)
{
    timer_clear(&claim->timer);
    watcher_cancel(&claim->watcher);
    claim_state_next(&claim->state, clock_ms(), &claim->op);
    claim->op_under_way = true;
    store_submit(claim->claims->session, &claim->op);
}

static void on_timer(struct timer *timer)
{
    submit(CONTAINER_OF(timer, struct claim, timer));
}

static void on_watched_change(struct watcher *watcher)
{
    submit(CONTAINER_OF(watcher, struct claim, watcher));
}

static void log_key(enum log_level level, const struct claim *claim, const char *what)
{
    char hex[2 * STORE_ID_SIZE];
    struct slice id = text_hex(claim->state.id.bytes, STORE_ID_SIZE, hex);
    log_at(level, "key %.*s %s", SLICE_ARGS(id), what);
}

static void detach(struct claim *claim)
{
    if (!claim_state_detach(&claim->state))
        return;
    account(claim, claim->state.phase);
    claim->on_event(claim->owner, &(struct claim_step){.event = CLAIM_SETTLEMENT_DELAYED});
}

static void on_patience_over(struct timer *timer)
{
    detach(CONTAINER_OF(timer, struct large_write, patience)->claim);
}

static void on_pieces_done(struct transfer *transfer)
{
    struct claim *claim = CONTAINER_OF(transfer, struct large_write, transfer)->claim;
    if (claim->claims->closing)
        return;
    bool have_landed = transfer->result == TRANSFER_DONE;
    int64_t delay_ms = claim_state_on_pieces(&claim->state, have_landed);
    if (!have_landed)
        detach(claim);
    if (claim->op_under_way)
        return;
    if (delay_ms)
        timer_set(&claim->timer, delay_ms);
    else
        submit(claim);
}

static void start_large_write(struct claim *claim, struct sealer *sealer, struct shared_body *body)
{
    struct claims *claims = claim->claims;
    struct large_write *large = claim->large = memory_alloc(sizeof *large);
    *large =
        (struct large_write){.claim = claim,
                             .body = shared_body_retain(body),
                             .transfer = {.verb = STORE_INSERT,
                                          .pieces = *sealer_pieces(sealer),
                                          .source = sealer,
                                          .expires_ms = claim_state_pieces_expiry_ms(&claim->state),
                                          .on_done = on_pieces_done}};
    timer_init(&large->patience, claims->loop, on_patience_over);
    timer_set(&large->patience, store_timeout_ms(claims->session));
    transfer_start(&large->transfer, &claims->writes);
}

/* Does what the state has just decided about the response, given how it was before. */
static void follow_response(struct claim *claim, enum claim_pieces pieces, bool had_response)
{
    const struct claim_state *state = &claim->state;
    if (had_response && !state->has_response) {
        log_key(LOG_LEVEL_WARN, claim,
                "is recorded without its answer, which the store refuses or is too slow to take");
        metric_add(METRIC_DROPPED_RESPONSES, 1);
    }
    if (state->pieces == pieces)
        return;
    struct transfer *transfer = &claim->large->transfer;
    if (state->pieces == PIECES_WRITING) {
        transfer_start(transfer, &claim->claims->writes);
    } else if (state->pieces == PIECES_UNWANTED) {
        transfer_discard(transfer);
        large_write_free(claim->large);
        claim->large = nullptr;
    }
}

static void on_reply(struct store_op *op, const struct store_reply *reply)
{
    struct claim *claim = CONTAINER_OF(op, struct claim, op);
    struct claim_state *state = &claim->state;
    if (claim->claims->closing)
        return;

    struct claim_step step;
    enum claim_pieces pieces = state->pieces;
    bool had_response = state->has_response;
    if (!state->is_observed)
        history_note(store_history(op->session), op, reply->result);
    claim_state_on_reply(state, reply, clock_ms(), &step);
    follow_response(claim, pieces, had_response);
    if (claim->is_pending && state->phase == CLAIM_OVER && reply->failure)
        log_key(LOG_LEVEL_ERROR, claim, "could not be settled before its time ran out");
    /* Still marked as under way, so that settling from in here waits for the lines below. */
    if (step.event != CLAIM_NO_EVENT)
        claim->on_event(claim->owner, &step);
    claim->op_under_way = false;

    if (state->phase == CLAIM_OVER) {
        claim_free(claim);
        return;
    }
    account(claim, state->phase);
    if (!step.delay_ms || (state->phase == CLAIM_SETTLING && state->pieces == PIECES_NONE)) {
        submit(claim);
        return;
    }
    timer_set(&claim->timer, step.delay_ms);
    if (state->phase == CLAIM_WAITING)
        watcher_start(&claim->watcher, &claim->claims->watches, &state->id);
}

struct claim *claim_start(struct claims *claims, const struct claim_request *request,
                          claim_callback *on_event, void *owner)
{
    struct claim *claim = freelist_alloc(sizeof *claim);
    *claim = (struct claim){.claims = claims,
                            .op.on_done = on_reply,
                            .watcher.on_change = on_watched_change,
                            .on_event = on_event,
                            .owner = owner};
    claim_state_init(&claim->state, request, clock_ms());
    timer_init(&claim->timer, claims->loop, on_timer);
    list_append(claim->state.is_observed ? &claims->observed : &claims->all, &claim->link);
    submit(claim);
    return claim;
}

bool claim_stop_waiting(struct claim *claim)
{
    bool has_ended = claim_state_stop_waiting(&claim->state);
    if (has_ended)
        claim_free(claim);
    return has_ended;
}

void claim_settle(struct claim *claim, const struct attempt_result *result,
                  struct shared_body *body)
{
    /* Keys that can settle themselves are counted apart, and raise no alert. */
    bool is_unknown = result->settlement == SETTLEMENT_UNKNOWN;
    if ((is_unknown || (result->settlement == SETTLEMENT_KEEP && result->in_doubt)) &&
        !claim->state.is_previous && !claim->state.is_observed)
        metric_add(claim->state.may_ask ? METRIC_SETTLEABLE_KEYS
                   : is_unknown         ? METRIC_UNKNOWN_KEYS
                                        : METRIC_IN_DOUBT_KEYS,
                   1);
    struct sealer *sealer = claim_state_settle(&claim->state, result, clock_ms());
    if (sealer)
        start_large_write(claim, sealer, body);
    else if (!claim->op_under_way)
        submit(claim);
}

struct claims *claims_new(struct loop *loop, struct store *store)
{
    struct claims *claims = memory_zeroed(sizeof *claims);
    claims->loop = loop;
    claims->session = store_session_new(store, loop);
    watches_init(&claims->watches, loop, claims->session);
    lane_init(&claims->writes, claims->session);
    fetches_init(&claims->fetches, loop, claims->session);
    list_init(&claims->all);
    list_init(&claims->observed);
    return claims;
}

struct store_session *claims_session(struct claims *claims)
{
    return claims->session;
}

struct fetches *claims_fetches(struct claims *claims)
{
    return &claims->fetches;
}

void claims_drain(struct claims *claims, struct task *drained)
{
    claims->drained = drained;
    LIST_EACH(link, &claims->all) {
        struct claim *claim = CONTAINER_OF(link, struct claim, link);
        claim_state_drain(&claim->state);
        if (claim->state.phase == CLAIM_SWEEPING && !claim->op_under_way)
            submit(claim);
    }
    if (list_empty(&claims->all))
        loop_defer(claims->loop, drained);
}

static bool is_unsettled(const struct claim *claim)
{
    enum claim_phase phase = claim->state.phase;
    return phase == CLAIM_HOLDING || phase == CLAIM_SETTLING || phase == CLAIM_RETRYING ||
           (phase == CLAIM_CLAIMING && claim->op_under_way);
}

size_t claims_free(struct claims *claims)
{
    size_t unsettled = 0;
    claims->closing = true;
    claims->drained = nullptr;
    watches_stop(&claims->watches);
    fetches_stop(&claims->fetches);
    store_session_free(claims->session);

    for (struct list *link; (link = list_shift(&claims->all));) {
        struct claim *claim = CONTAINER_OF(link, struct claim, link);
        if (is_unsettled(claim)) {
            log_key(LOG_LEVEL_ERROR, claim, "is left unsettled, and may turn unknown");
            unsettled++;
        }
        claim_free(claim);
    }
    for (struct list *link; (link = list_shift(&claims->observed));)
        claim_free(CONTAINER_OF(link, struct claim, link));
    lane_free(&claims->writes);
    free(claims);
    return unsettled;
}
