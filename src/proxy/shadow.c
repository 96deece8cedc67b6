#include "base/clock.h"
#include "identity/key_like.h"
#include "proxy/exchange.h"
#include "proxy/refusal.h"

#include <stdatomic.h>

enum {
    MOST_LINGERING = 1024, /* shadows on a worker that outlast their requests */
    MEMORY_DIVISOR = 4,    /* of `max_buffered` */
    UNSEEN_STATUS = 499    /* recorded when the client left before the response's head */
};

/* Counted apart from `max_buffered`, so that no real request is refused for a shadow's sake. */
static atomic_size_t held_by_all;

static bool hold(struct exchange *shadow, size_t size)
{
    size_t before = shadow->observation->held;
    held_by_all += size - before; /* may wrap around to a subtraction */
    shadow->observation->held = size;
    return size <= before || held_by_all <= budget_limit() / MEMORY_DIVISOR;
}

static void drop_body(struct exchange *shadow)
{
    if (!shadow->identify.is_on_helper)
        upload_free(&shadow->upload);
    hold(shadow, 0);
}

static bool admit(struct exchange *shadow, int64_t declared_size, size_t size)
{
    if (declared_size > shadow->policy->max_request_body) {
        refuse(shadow, REFUSAL_TOO_LARGE);
    } else if (shadow->exchanges->shadows.lingering >= MOST_LINGERING ||
               !hold(shadow, exchange_size(shadow) + size)) {
        report_cause(shadow, "there was no room to observe it");
        refuse(shadow, REFUSAL_NO_MEMORY);
    }
    return shadow->step != STEP_DONE;
}

void shadow_begin(struct exchange *real)
{
    bool is_guarded = policy_method(real->policy, real->request.method);
    if (!real->policy->enabled || (!is_guarded && method_is_safe(real->request.method)))
        return;

    struct exchange *shadow = real->shadow = exchange_copy(real);
    shadow->observation = arena_alloc(&shadow->arena, sizeof *shadow->observation);
    *shadow->observation = (struct observation){.real = real, .has_unguarded_method = !is_guarded};
    list_append(&shadow->exchanges->shadows.all, &shadow->link);
    shadow->mode = MODE_GUARD;
    shadow->report.outcome = OUTCOME_REJECTED; /* until it gets further */
    shadow->run.response.status = UNSEEN_STATUS;
    shadow->auth.has_user = !is_guarded; /* only its key is looked for, so nobody need be asked */
    if (!identify_head(shadow))
        return;
    exchange_move(shadow, STEP_UPLOAD);
    admit(shadow, shadow->request.length, 0);
}

static struct exchange *uploading_shadow(const struct exchange *real)
{
    return real->shadow && real->shadow->step == STEP_UPLOAD ? real->shadow : nullptr;
}

void shadow_on_request_data(struct exchange *real, struct slice piece)
{
    struct exchange *shadow = uploading_shadow(real);
    if (!shadow)
        return;
    size_t size = shadow->upload.body.size + piece.size;
    if (admit(shadow, (int64_t)size, size))
        buffer_add(&shadow->upload.body, piece);
}

void shadow_on_request_end(struct exchange *real, const struct headers *trailers)
{
    struct exchange *shadow = uploading_shadow(real);
    if (!shadow)
        return;
    struct headers copy = trailers_copy(trailers, &shadow->arena);
    shadow->observation->arrived_ms = clock_wall_ms();
    upload_on_end(shadow, &copy);
}

void shadow_on_response_head(struct exchange *real, const struct response *response, bool has_body)
{
    struct exchange *shadow = real->shadow;
    if (!shadow)
        return;
    struct run *run = &shadow->run;
    run->judgement = judge_response(real->policy, &real->request, response);
    run->too_large = has_body && response->length > real->policy->max_stored_response;
    run->response = shadow->is_grpc ? response_copy(response, &shadow->arena)
                                    : (struct response){.status = response->status};
}

void shadow_on_response_data(struct exchange *real, size_t size)
{
    if (!real->shadow)
        return;
    struct run *run = &real->shadow->run;
    run->body_size += (int64_t)size;
    run->too_large |= run->body_size > real->policy->max_stored_response;
}

void shadow_on_response_end(struct exchange *real, const struct headers *trailers)
{
    if (!real->shadow || !real->is_grpc)
        return;
    struct run *run = &real->shadow->run;
    struct response whole = run->response;
    whole.trailers = *trailers;
    run->judgement = judge_grpc_response(real->policy, &real->request, &whole, run->body_size > 0);
}

void shadow_on_failure(struct exchange *real, enum run_end end)
{
    if (real->shadow)
        real->shadow->run.end = end;
}

/* The real exchange does not wait for a late answer, so it is taken never to come. */
void shadow_on_timeout(struct exchange *real)
{
    if (!real->shadow)
        return;
    real->shadow->run.end = RUN_BROKEN;
    real->shadow->observation->has_timed_out = true;
}

/* A guarded request runs on when its client leaves. So unless the real one has shown otherwise, the
 * run is as it began: answered, and kept. */
void shadow_run(struct exchange *shadow)
{
    drop_body(shadow);
    if (!shadow->observation->real)
        run_finish(shadow, shadow->run.end);
}

/* A shadow waits longer than `wait`, so the times tell whether the request would have. */
void shadow_replay(struct exchange *shadow, const struct record *record)
{
    if (record->answered_ms > shadow->observation->arrived_ms + shadow->policy->wait_ms) {
        refuse(shadow, REFUSAL_IN_PROGRESS);
        return;
    }
    shadow->report.outcome = OUTCOME_REPLAYED;
    exchange_end(shadow);
}

static void report_and_dispose(struct exchange *shadow)
{
    const struct observation *observation = shadow->observation;
    struct report *report = &shadow->report;
    bool has_key = shadow->identify.status != KEY_MISSING;
    if (observation->has_unguarded_method) {
        shadow->mode = MODE_PASS;
        report->outcome = OUTCOME_PASSED;
    }
    if (!has_key || observation->has_unguarded_method)
        report->key_like = key_like_headers(&shadow->route->identity.key, &shadow->request.headers,
                                            &shadow->arena);
    if (shadow->mode != MODE_GUARD)
        report->code = observation->code;
    report->status = observation->status;
    report->grpc_status = observation->grpc_status;
    /* With a cause, a retry that met an unknown key would read as the attempt that made it so. */
    if (report->outcome == OUTCOME_UNKNOWN && report->attempt.size)
        report->cause = report->client_cause = nullptr;
    report->attempt = SLICE(""); /* the upstream has seen none */
    if (!observation->has_unguarded_method || has_key || report->key_like.size) {
        report->would = report->outcome;
        report->outcome = OUTCOME_OBSERVED;
    }
    shadow->exchanges->shadows.lingering--;
    exchange_retire(shadow);
}

void shadow_on_own_end(struct exchange *shadow)
{
    drop_body(shadow);
    if (!shadow->observation->real)
        report_and_dispose(shadow);
}

static const char *copy_text(const char *text, struct arena *arena)
{
    return text ? arena_copy(arena, slice_of(text)).data : nullptr;
}

/* Without the whole body there is no id, and nothing to record. */
static void end_upload(struct exchange *shadow)
{
    const struct observation *observation = shadow->observation;
    if (shadow->run.end != RUN_ANSWERED) {
        record_refuse(shadow);
        return;
    }
    if (shadow->run.response.status == UNSEEN_STATUS) {
        shadow->report.code = observation->code;
    } else {
        report_cause(shadow, "the answer came before the request's end");
        shadow->report.outcome = outcome_of_settlement(shadow->run.judgement.settlement);
    }
    exchange_end(shadow);
}

void shadow_on_real_end(struct exchange *real)
{
    struct exchange *shadow = real->shadow;
    struct observation *observation = shadow->observation;
    observation->real = nullptr;
    observation->answered_ms = clock_wall_ms();
    observation->status = real->report.status;
    observation->code = real->report.code;
    observation->grpc_status = arena_copy(&shadow->arena, real->report.grpc_status);
    shadow->report.ended_us = clock_us();
    shadow->report.client_cause = copy_text(real->report.client_cause, &shadow->arena);
    if (!shadow->report.cause)
        shadow->report.cause = copy_text(real->report.cause, &shadow->arena);
    shadow->exchanges->shadows.lingering++;

    if (shadow->step == STEP_DONE)
        report_and_dispose(shadow);
    else if (shadow->step == STEP_UPLOAD)
        end_upload(shadow);
    else if (shadow->step == STEP_RUN)
        shadow_run(shadow);
}

void shadows_stop(struct shadows *shadows)
{
    LIST_EACH(link, &shadows->all) {
        struct exchange *shadow = CONTAINER_OF(link, struct exchange, link);
        report_cause(shadow, "the daemon stopped while observing it");
        if (shadow->step == STEP_RECORD)
            record_on_settled(shadow, CLAIM_SETTLEMENT_DELAYED);
        else
            refuse(shadow, shadow->step == STEP_CLAIM  ? REFUSAL_STORE_DOWN
                           : shadow->step == STEP_AUTH ? REFUSAL_AUTH_UNAVAILABLE
                                                       : REFUSAL_NO_MEMORY);
    }
}
