#include "proxy/exchange.h"

#include "base/clock.h"
#include "base/freelist.h"
#include "base/invariant.h"
#include "base/random.h"
#include "http/grpc.h"
#include "http/path.h"
#include "proxy/login.h"
#include "proxy/refusal.h"
#include "proxy/reply.h"

#define TO(step) (1U << STEP_##step)

/* A request's whole life. Any step may also move to DONE: once it has answered or refused, or when
 * the daemon stops.
 *
 *                        AUTH        SETTLE                            asking the application
 *                        ^  v         ^  v
 *   START -> UPLOAD -> IDENTIFY <--> CLAIM -> RUN -> RECORD -> SEND    a first run
 *     |                   |           |  `--> REPLAY --------> SEND    a retry
 *     `-------------------+-----------+-----> PASS                     unguarded, or bypassed
 *
 * A step ignores what the client does unless it has a handler for it. One that outlasts its
 * client needs `give_up`, unless it only waits for the store, which has a deadline of its own. */
/* clang-format off */
static const struct {
    const char *name;
    unsigned moves;
    void (*on_client_data)(struct exchange *exchange, struct slice piece);
    void (*on_client_end)(struct exchange *exchange, const struct headers *trailers);
    void (*on_client_drained)(struct exchange *exchange);
    void (*on_client_gone)(struct exchange *exchange);
    void (*give_up)(struct exchange *exchange);
} steps[STEP_COUNT] = {
    /* Choose the route, and look for a key in the head. */
    [STEP_START]    = {"start", .moves = TO(UPLOAD) | TO(PASS)},
    /* Read the whole body. An upload that breaks off claims nothing. */
    [STEP_UPLOAD]   = {"upload", .moves = TO(IDENTIFY), .on_client_data = upload_on_data,
                       .on_client_end = upload_on_end, .on_client_gone = exchange_end},
    /* Hash key, caller and request. From here on, a request runs even if its client leaves. */
    [STEP_IDENTIFY] = {"identify", .moves = TO(AUTH) | TO(CLAIM) | TO(PASS),
                       .give_up = exchange_end},
    /* There is a key: ask auth_url who is calling, and then hash with that user. */
    [STEP_AUTH]     = {"auth", .moves = TO(IDENTIFY), .give_up = exchange_end},
    /* Insert a running record, or learn what is there. A large body first only looks, by its
     * bytes, and goes back to be hashed by value unless that finds its response. */
    [STEP_CLAIM]    = {"claim", .moves = TO(IDENTIFY) | TO(RUN) | TO(REPLAY) | TO(SETTLE) | TO(PASS),
                       .on_client_gone = claim_on_client_gone},
    /* That record is doubtful: ask settle_url, apply its verdict, and claim once more. */
    [STEP_SETTLE]   = {"settle", .moves = TO(CLAIM), .give_up = settle_give_up},
    /* Forward the request once, and take in the response. A 504 does not end this step. */
    [STEP_RUN]      = {"run", .moves = TO(RECORD), .on_client_drained = run_resume,
                       .on_client_gone = run_resume, .give_up = run_give_up},
    /* Store the result or free the key, and only then let the client see the response's end. */
    [STEP_RECORD]   = {"record", .moves = TO(SEND)},
    /* Send the stored response. */
    [STEP_REPLAY]   = {"replay", .moves = TO(SEND), .on_client_drained = replay_on_drained,
                       .on_client_gone = exchange_end},
    /* Feed a large body to the client as it reads. A small one has gone out without this step. */
    [STEP_SEND]     = {"send", .on_client_drained = send_on_drained,
                       .on_client_gone = exchange_end},
    /* Stream both ways, without the store. */
    [STEP_PASS]     = {"pass", .on_client_data = pass_on_data, .on_client_end = pass_on_end,
                       .on_client_drained = reply_on_drained,
                       .on_client_gone = pass_on_client_gone, .give_up = exchange_end},
    [STEP_DONE]     = {.name = "done"},
};
/* clang-format on */

void exchange_move(struct exchange *exchange, enum step step)
{
    enum step from = exchange->step;
    INVARIANT(step == STEP_DONE ? from != STEP_DONE : steps[from].moves >> step & 1,
              "an exchange moved from %s to %s", steps[from].name, steps[step].name);
    log_debug("request %.*s: %s -> %s", SLICE_ARGS(report_short_id(exchange)), steps[from].name,
              steps[step].name);
    timer_stop(&exchange->timer);
    exchange->step = step;
}

enum {
    INLINE_ARENA_SIZE = 3072,   /* enough for a usual request and its response's head */
    UNCOUNTED_HEAD = 64 * 1024, /* with its copies */
    HEAD_COPIES = 3             /* parsed, formatted or sealed, and in a connection's output */
};

static void dispose(struct task *task)
{
    struct exchange *exchange = CONTAINER_OF(task, struct exchange, disposal);
    upload_free(&exchange->upload);
    identify_free(&exchange->identify);
    twins_free(&exchange->claims);
    question_free(&exchange->question);
    run_free(&exchange->run);
    recording_free(&exchange->recording);
    replay_free(&exchange->replay);
    send_free(&exchange->send);
    budget_set(&exchange->request_head, 0);
    budget_set(&exchange->response_head, 0);
    arena_free(&exchange->arena);
    generation_release(exchange->generation);
    freelist_free(exchange);
}

static struct slice choose_request_id(struct exchange *exchange)
{
    const struct header *given = headers_find(&exchange->request.headers, HEADER_X_REQUEST_ID);
    return given && given->value.size ? given->value
                                      : token_text(&exchange->attempt, &exchange->arena);
}

static struct exchange *exchange_new(struct exchanges *exchanges, const struct request *request)
{
    struct exchange *exchange = freelist_alloc(sizeof *exchange + INLINE_ARENA_SIZE);
    *exchange = (struct exchange){.exchanges = exchanges,
                                  .generation = generation_retain(exchanges->generation),
                                  .mode = MODE_PASS,
                                  .disposal.run = dispose,
                                  .report.started_us = clock_us()};
    arena_init(&exchange->arena, exchange + 1, INLINE_ARENA_SIZE);
    request_copy(&exchange->request, request, &exchange->arena);
    return exchange;
}

struct exchange *exchange_copy(const struct exchange *original)
{
    struct exchange *copy = exchange_new(original->exchanges, &original->request);
    copy->attempt = original->attempt;
    copy->request_id = arena_copy(&copy->arena, original->request_id);
    copy->normal_path = arena_copy(&copy->arena, original->normal_path);
    copy->route = original->route;
    copy->policy = original->policy;
    copy->is_grpc = original->is_grpc;
    return copy;
}

void exchange_begin(struct exchanges *exchanges, struct stream *client,
                    const struct request *request)
{
    struct exchange *exchange = exchange_new(exchanges, request);
    exchange->client = client;
    list_append(&exchanges->all, &exchange->link);

    random_fill(exchange->attempt.bytes, TOKEN_SIZE);
    exchange->request_id = choose_request_id(exchange);
    exchange->normal_path = path_normalize(exchange->request.path, &exchange->arena);
    exchange->route = config_route(exchange->generation->config,
                                   request_host_name(&exchange->request), exchange->normal_path);
    exchange->policy = &exchange->route->policy;
    exchange->is_grpc = grpc_is_call(&exchange->request.headers);
    login_imply(exchange);

    if (exchange->policy->observes)
        shadow_begin(exchange);
    if (exchange->policy->observes || !policy_method(exchange->policy, exchange->request.method)) {
        pass_begin(exchange);
        return;
    }
    exchange->mode = MODE_GUARD;
    exchange->report.outcome = OUTCOME_REJECTED; /* until it gets further */
    if (identify_head(exchange))
        upload_begin(exchange);
}

void exchange_end(struct exchange *exchange)
{
    INVARIANT(!exchange->client, "an exchange ended in %s while its client waits",
              steps[exchange->step].name);
    exchange_move(exchange, STEP_DONE);
    exchange_abort_upstream(exchange);
    room_stop(&exchange->run.room);
    auth_stop(exchange);
    abandoned_remove(exchange);
    if (exchange->observation)
        shadow_on_own_end(exchange);
    else
        exchange_retire(exchange);
}

void exchange_retire(struct exchange *exchange)
{
    struct exchanges *exchanges = exchange->exchanges;
    if (exchange->shadow)
        shadow_on_real_end(exchange);
    else
        report_exchange(exchange);
    list_remove(&exchange->link);
    if (!exchange->identify.is_on_helper)
        loop_defer(exchanges->loop, &exchange->disposal);
    if (exchanges->on_none_left && list_empty(&exchanges->all))
        exchanges->on_none_left(exchanges);
}

void exchange_give_up(struct exchange *exchange, const char *cause)
{
    if (!steps[exchange->step].give_up)
        return;
    report_cause(exchange, cause);
    steps[exchange->step].give_up(exchange);
}

static void on_client_data(void *owner, struct slice piece)
{
    struct exchange *exchange = owner;
    if (steps[exchange->step].on_client_data)
        steps[exchange->step].on_client_data(exchange, piece);
}

static void on_client_end(void *owner, const struct headers *trailers)
{
    struct exchange *exchange = owner;
    if (!steps[exchange->step].on_client_end)
        return;
    struct headers forwarded = trailers_copy(trailers, &exchange->arena);
    steps[exchange->step].on_client_end(exchange, &forwarded);
}

static void on_client_drained(void *owner)
{
    struct exchange *exchange = owner;
    if (steps[exchange->step].on_client_drained)
        steps[exchange->step].on_client_drained(exchange);
}

static void on_client_failure(void *owner, const struct stream_failure *failure)
{
    struct exchange *exchange = owner;
    exchange->client = nullptr;
    report_client_failure(exchange, failure);
    log_debug("request %.*s: the client's stream failed in %s (%s): %s",
              SLICE_ARGS(report_short_id(exchange)), steps[exchange->step].name,
              stream_error_name(failure->error), failure->detail);
    if (steps[exchange->step].on_client_gone)
        steps[exchange->step].on_client_gone(exchange);
    if (exchange->step != STEP_DONE)
        abandoned_add(exchange,
                      exchange->route->timeout_ms + exchange_upstream(exchange)->late_timeout_ms);
}

void exchange_accept_client(struct exchange *exchange)
{
    static const struct stream_events events = {.on_data = on_client_data,
                                                .on_end = on_client_end,
                                                .on_drained = on_client_drained,
                                                .on_failure = on_client_failure};
    stream_accept(exchange->client, &events, exchange);
}

void exchange_abort_upstream(struct exchange *exchange)
{
    if (exchange->upstream)
        stream_abort(exchange->upstream);
    exchange->upstream = nullptr;
}

void exchange_set_timer(struct exchange *exchange, int64_t delay_ms,
                        void (*expire)(struct timer *timer))
{
    timer_stop(&exchange->timer);
    timer_init(&exchange->timer, exchange->exchanges->loop, expire);
    timer_set(&exchange->timer, delay_ms);
}

static bool hold_head(struct budget_hold *hold, struct slice first_line,
                      const struct headers *headers)
{
    size_t text = first_line.size;
    for (size_t i = 0; i < headers->count; i++)
        text += headers->lines[i].name.size + headers->lines[i].value.size + strlen(": \r\n");
    size_t size = HEAD_COPIES * text + headers->count * sizeof *headers->lines;
    return size <= UNCOUNTED_HEAD || budget_request(hold, size);
}

bool exchange_hold_request_head(struct exchange *exchange)
{
    if (hold_head(&exchange->request_head, exchange->request.target, &exchange->request.headers))
        return true;
    refuse(exchange, REFUSAL_NO_MEMORY);
    return false;
}

bool exchange_hold_response_head(struct exchange *exchange, const struct response *response)
{
    return exchange->observation ||
           hold_head(&exchange->response_head, response->reason, &response->headers);
}

size_t exchange_size(const struct exchange *exchange)
{
    return sizeof *exchange + INLINE_ARENA_SIZE +
           (exchange->request_head.size ? 0 : exchange->arena.size);
}
