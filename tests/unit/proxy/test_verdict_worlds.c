/* Drives whole exchanges with `settle_url` through random orders of events, against an application
 * that keeps a row for each attempt. Verdicts are late, lost and repeated, and are raced by the
 * first attempt, by an operator and by the other worker. Each key takes effect at most once, and
 * every final answer is that effect's. */
#include "base/clock.h"
#include "claims/amend.h"
#include "proxy/worker.h"

#include <stdio.h>

enum {
    WORLDS = 1000,
    STEPS = 700,
    WORKERS = 2,
    KEYS = 3,
    CALLS = 120,
    LAST_CALLS = 10 * KEYS, /* kept for when the faults are over */
    BODY_SIZE = 8,
    RELEASE_STATUS = 429,
    LONGEST_PAUSE_MS = 15 * 1000 /* longer than a lease; a whole world is shorter than a ttl */
};

#define SETTINGS                                                   \
    UPSTREAM "late_timeout = 20s\n[store]\nsecret_file = secret\n" \
             "[idempotency]\nttl = 24h\nprocessing_ttl = 24h\nlease = 10s\n"
#define ASKING SETTINGS "settle_url = /settle\nask_timeout = 60s\n"

enum row {
    ROW_NONE,
    ROW_FENCED,
    ROW_PENDING, /* the work is elsewhere, and has no answer yet */
    ROW_ANSWERED
};

/* A request that the application was sent, and its response on the way back. */
struct message {
    struct fake_stream *stream;
    bool is_handled;
    int status;
    const char *body, *word, *echo;
    size_t body_given;
};

struct call {
    struct key *key;
    size_t worker;
    struct fake_stream *client;
    bool gave_body, is_judged, follows_replay;
    char attempt[2 * TOKEN_SIZE + 1];

    struct message run;
    enum row row;
    bool is_unlisted; /* sent without settle_url: its row is hidden from the settle handler */
    int status;       /* of its effect */
    char body[BODY_SIZE + 1];

    struct message question;
    struct call *doubted;
};

struct key {
    struct store_id id;
    const struct call *effect;
    const struct message *last_verdict;
    int64_t asked_ms;
    bool is_answered, is_replayed;
};

static struct world {
    uint64_t random;
    bool is_calm; /* no more faults */
    struct config *configs[WORKERS];
    struct exchanges workers[WORKERS];
    const struct exchanges *paused; /* it hears nothing from the store or the application */
    struct key keys[KEYS];
    struct call calls[CALLS];
    size_t call_count, upstreams_seen;
    struct store_session *operator_session;
    struct amendment amendment; /* the operator's; without `on_done` while there is none */
} world;

static struct {
    size_t kept, released, late, lost, repeated, rival_questions, fenced_runs, stale_owners;
    size_t operator_wins, operator_losses;
} seen;

static uint32_t roll(size_t bound)
{
    return unit_random(&world.random, (uint32_t)bound);
}

static bool goes_wrong(size_t one_in)
{
    return !world.is_calm && roll(one_in) == 0;
}

static bool is_held(const struct fake_stream *stream)
{
    return stream && stream->is_held;
}

static struct call *call_of_attempt(const char *attempt)
{
    struct call *call = world.calls;
    while (strcmp(call->attempt, attempt) != 0)
        REQUIRE(++call < world.calls + world.call_count, "an attempt is nobody's");
    return call;
}

static void respond(struct message *message, int status, const char *body)
{
    message->is_handled = true;
    message->status = status;
    message->body = body ? body : "not this";
}

/* The application goes on whether or not the proxy still listens. */
static void run_handler(struct call *call)
{
    if (call->row == ROW_FENCED) {
        seen.fenced_runs++;
        respond(&call->run, roll(2) ? RELEASE_STATUS : 500, nullptr);
    } else if (call->row == ROW_NONE && goes_wrong(2)) {
        respond(&call->run, roll(4) ? 500 : RELEASE_STATUS, nullptr);
    } else if (call->row == ROW_NONE && roll(3) == 0) {
        call->row = ROW_PENDING;
    } else {
        REQUIRE(!call->key->effect, "a key took effect twice");
        call->key->effect = call;
        call->row = ROW_ANSWERED;
        if (goes_wrong(2))
            respond(&call->run, 500, nullptr);
        else
            respond(&call->run, call->status, call->body);
    }
}

static enum settlement fence(struct call *call)
{
    if (call->row == ROW_NONE)
        call->row = ROW_FENCED;
    return call->row == ROW_FENCED     ? SETTLEMENT_RELEASE
           : call->row == ROW_ANSWERED ? SETTLEMENT_KEEP
                                       : SETTLEMENT_UNKNOWN;
}

static void run_settle_handler(struct message *question, struct call *doubted)
{
    const struct message *earlier = doubted->key->last_verdict;
    if (earlier && goes_wrong(6)) { /* a cache answers */
        seen.repeated++;
        respond(question, earlier->status, earlier->body);
        question->word = earlier->word;
        question->echo = earlier->echo;
        return;
    }
    if (goes_wrong(10)) { /* something in front of the handler turns the question away */
        respond(question, 404, nullptr);
        question->word = roll(2) ? "release" : "keep";
        return;
    }
    enum settlement settlement = doubted->is_unlisted ? SETTLEMENT_RELEASE : fence(doubted);
    question->echo = doubted->attempt;
    if (settlement == SETTLEMENT_KEEP)
        respond(question, doubted->status, doubted->body);
    else
        respond(question, 200, nullptr);
    if (settlement != SETTLEMENT_UNKNOWN) {
        question->word = settlement == SETTLEMENT_KEEP ? "keep" : "release";
        doubted->key->last_verdict = question;
    }
}

static void deliver(struct message *message)
{
    struct fake_stream *stream = message->stream;
    if (goes_wrong(12)) {
        seen.lost += message->word != nullptr;
        fake_fail(stream, STREAM_CLOSED, "it broke");
    } else if (!stream->gave_head) {
        char lines[200] = "";
        int size = 0;
        if (message->word)
            size = snprintf(lines, sizeof lines, "Idempotency-Record: %s\n", message->word);
        if (message->echo)
            snprintf(lines + size, sizeof lines - size, "Idempotency-Attempt: %s", message->echo);
        fake_head(stream, message->status, BODY_SIZE, lines);
    } else if (message->body_given < BODY_SIZE) {
        struct slice piece = {message->body + message->body_given, BODY_SIZE >> roll(2)};
        piece = slice_first(piece, BODY_SIZE - message->body_given);
        message->body_given += piece.size;
        fake_data(stream, piece);
    } else {
        fake_end(stream);
    }
}

static bool has_later_run(const struct call *doubted)
{
    for (const struct call *call = doubted + 1; call < world.calls + world.call_count; call++)
        if (call->key == doubted->key && call->run.stream)
            return true;
    return false;
}

static void move_client(struct call *call)
{
    if (goes_wrong(8)) {
        fake_fail(call->client, STREAM_CLOSED, "the client left");
    } else if (!call->gave_body) {
        call->gave_body = true;
        fake_data(call->client, SLICE("x"));
        fake_end(call->client);
    }
}

/* False if the call has nothing to do now. */
static bool move_call(struct call *call)
{
    bool is_awake = world.paused != &world.workers[call->worker];
    struct message *run = &call->run, *question = &call->question;
    if (is_awake && is_held(call->client) && (!call->gave_body || goes_wrong(20))) {
        move_client(call);
    } else if (is_awake && is_held(run->stream) && !run->is_handled && goes_wrong(4)) {
        fake_fail(run->stream, STREAM_CLOSED, "it broke");
    } else if (run->stream && !run->is_handled) {
        if (!world.is_calm && roll(is_held(run->stream) ? 2 : 30))
            return false;
        run_handler(call);
    } else if (question->stream && !question->is_handled) {
        run_settle_handler(question, call->doubted);
    } else if (is_awake && is_held(run->stream)) {
        deliver(run);
    } else if (is_awake && is_held(question->stream)) {
        /* Every third call's verdict is slow. */
        if (!world.is_calm && (call - world.calls) % 3 == 0 && roll(10))
            return false;
        deliver(question);
        seen.late += question->stream->gave_end && question->word && has_later_run(call->doubted);
    } else {
        return false;
    }
    return true;
}

static bool move_any_call(void)
{
    size_t first = roll(world.call_count);
    for (size_t i = 0; i < world.call_count; i++)
        if (move_call(&world.calls[(first + i) % world.call_count]))
            return true;
    return false;
}

static void check_question(struct call *call, struct fake_stream *stream, struct call *doubted)
{
    struct key *key = call->key;
    REQUIRE(!call->question.stream, "one retry asked twice");
    REQUIRE(doubted->key == key, "asked about another key's attempt");
    /* The workers share a process, and so count as one daemon here. */
    REQUIRE(!key->asked_ms || clock_ms() - key->asked_ms >= 1000, "asked twice in a second");
    key->asked_ms = clock_ms();
    for (const struct call *other = world.calls; other < world.calls + world.call_count; other++)
        seen.rival_questions += other->doubted == doubted && other->worker != call->worker &&
                                is_held(other->question.stream);
    call->question.stream = stream;
    call->doubted = doubted;
}

static void check_new_request(struct fake_stream *stream)
{
    const struct headers *headers = &stream->request.headers;
    int64_t number = 0;
    REQUIRE(slice_to_number(slice_of(fake_header(headers, "X-Request-Id")), &number),
            "a request names no call");
    struct call *call = &world.calls[number];
    REQUIRE(!call->follows_replay, "a key was in doubt again after its answer was replayed");
    struct call *named = call_of_attempt(fake_header(headers, "Idempotency-Attempt"));
    if (slice_equal(stream->request.target, SLICE("/settle"))) {
        check_question(call, stream, named);
        return;
    }
    REQUIRE(named == call && !call->run.stream, "one attempt was forwarded twice");
    call->run.stream = stream;
    call->key->id = ((const struct exchange *)stream->stream.owner)->identify.identity.id;
}

/* A client tries again after a 5xx, a 409 and a 429. */
static void check_response(struct call *call)
{
    const struct fake_stream *client = call->client;
    int status = client->response.status;
    if (call->is_judged || !client->is_ended)
        return;
    call->is_judged = true;
    if (status >= 500 || status == 409 || status == RELEASE_STATUS)
        return;
    const struct call *effect = call->key->effect;
    REQUIRE(effect && status == effect->status &&
                slice_equal(buffer_slice(&client->body), slice_of(effect->body)),
            "a final answer is not the effect's");
    call->key->is_answered = true;
    if (strcmp(fake_header(&client->response.headers, "Idempotency-Status"), "replayed") == 0)
        call->key->is_replayed = true;
}

static void check(void)
{
    while (world.upstreams_seen < fake_upstream_count())
        check_new_request(fake_upstream(world.upstreams_seen++));
    for (size_t i = 0; i < world.call_count; i++)
        check_response(&world.calls[i]);
}

static void arrive(struct key *key, size_t worker)
{
    char lines[100];
    REQUIRE(world.call_count < CALLS, "a key is never answered");
    size_t number = world.call_count++;
    struct call *call = &world.calls[number];
    *call = (struct call){.key = key, .worker = worker, .status = roll(2) ? 201 : 402};
    snprintf(call->body, sizeof call->body, "%08u", (unsigned char)number);
    snprintf(lines, sizeof lines, "X-Request-Id: %zu\nIdempotency-Key: k%td", number,
             key - world.keys);
    call->client = worker_request(&world.workers[worker], "POST", lines, 1);
    const struct exchange *exchange = call->client->stream.owner;
    text_hex(exchange->attempt.bytes, TOKEN_SIZE, call->attempt);
    call->follows_replay = key->is_replayed;
    call->is_unlisted = !exchange->policy->can_settle;
}

/* A careful operator, who makes sure of the attempt that the record names. */
static bool operator_agrees(struct amendment *amendment, const struct record *record)
{
    char attempt[2 * TOKEN_SIZE + 1] = "";
    text_hex(record->attempt.bytes, TOKEN_SIZE, attempt);
    struct call *call = call_of_attempt(attempt);
    amendment->response.status = call->status;
    amendment->body = slice_of(call->body);
    return fence(call) == amendment->settlement;
}

static void on_operator_done(struct amendment *amendment, enum amend_result result, const char *)
{
    seen.operator_wins += result == AMEND_APPLIED;
    seen.operator_losses += result == AMEND_CHANGED;
    amendment->on_done = nullptr;
}

static void call_operator(const struct key *key)
{
    const struct route *route = default_route(world.configs[0]);
    if (world.amendment.on_done || world.is_calm)
        return;
    world.amendment =
        (struct amendment){.id = key->id,
                           .settlement = roll(2) ? SETTLEMENT_KEEP : SETTLEMENT_RELEASE,
                           .secrets = &route->identity.secrets,
                           .policy = &route->policy,
                           .prepare = operator_agrees,
                           .on_done = on_operator_done};
    amend_start(&world.amendment, world.operator_session);
}

static void move_store(void)
{
    size_t index = roll(fake_store_waiting());
    if (!world.paused || fake_store_session_of(index) != claims_session(world.paused->claims))
        fake_store_complete(index, goes_wrong(5) ? (enum fate)roll(FATE_COUNT) : FATE_SERVED);
}

static void take_step(void)
{
    uint32_t dice = roll(400);
    size_t worker = roll(WORKERS);
    struct key *key = &world.keys[roll(KEYS)];
    if (dice < 150 && fake_store_waiting()) {
        move_store();
    } else if (dice >= 375) {
        fake_loop_advance(roll(roll(5) == 0 ? LONGEST_PAUSE_MS : 1500));
    } else if (dice >= 370) {
        fake_store_land_delayed();
    } else if (dice >= 360) {
        call_operator(key);
    } else if (dice >= 354) {
        world.paused = !world.paused && !world.is_calm ? &world.workers[worker] : nullptr;
    } else if (dice == 353 && goes_wrong(2)) {
        worker_stop(&world.workers[worker]);
        worker_start(&world.workers[worker], world.configs[worker]);
    } else if ((dice >= 330 || !move_any_call()) && !world.is_calm &&
               world.paused != &world.workers[worker] && (!key->is_answered || roll(8) == 0) &&
               world.call_count < CALLS - LAST_CALLS) {
        arrive(key, worker);
    }
    check();
}

static bool is_busy(void)
{
    for (size_t i = 0; i < WORKERS; i++)
        if (!list_empty(&world.workers[i].all))
            return true;
    return fake_store_waiting();
}

static void run_until_idle(void)
{
    for (int steps = 0; move_any_call() || is_busy(); steps++) {
        REQUIRE(steps < 20 * STEPS, "an exchange does not end");
        check();
        take_step();
    }
    check();
}

/* With the faults over, retries alone get each key its answer, even one that had it before. */
static void retry_until_answered(struct key *key)
{
    for (key->is_answered = false; !key->is_answered;) {
        fake_loop_advance(LONGEST_PAUSE_MS);
        check();
        arrive(key, roll(WORKERS));
        run_until_idle();
    }
}

static size_t count_in_log(const char *text)
{
    size_t count = 0;
    for (const char *at = fake_log_text(); (at = strstr(at, text)); at++)
        count++;
    return count;
}

static void run_world(void)
{
    world.operator_session = store_session_new(nullptr, nullptr);
    for (size_t i = 0; i < WORKERS; i++)
        worker_start(&world.workers[i], world.configs[i]);
    for (int step = 0; step < STEPS; step++)
        take_step();

    world.is_calm = true;
    world.paused = nullptr;
    run_until_idle();
    if (default_route(world.configs[1])->policy.can_settle)
        for (size_t i = 0; i < KEYS; i++)
            retry_until_answered(&world.keys[i]);

    seen.kept += count_in_log(" took effect\n");
    seen.released += count_in_log(" never will take effect\n");
    seen.stale_owners += count_in_log("=stale");
    for (size_t i = 0; i < WORKERS; i++)
        worker_stop(&world.workers[i]);
    store_session_free(world.operator_session);
    workers_finish();
    fake_loop_advance(LONGEST_PAUSE_MS); /* so that the next world may ask at once */
}

START_TEST(each_key_takes_effect_once_whatever_becomes_of_verdicts)
{
    write_file("secret", SLICE("what an operator's answers are sealed under"));
    struct config *asking = load(ASKING),
                  *others[] = {asking, load(ASKING "wait = 2s\n"), load(SETTINGS)};
    for (fake_seed = 0; fake_seed < WORLDS; fake_seed++) {
        world = (struct world){.random = (uint64_t)fake_seed,
                               .configs = {asking, others[fake_seed % COUNT_OF(others)]}};
        run_world();
    }

    /* The worlds must reach the cases that matter. */
    ck_assert_uint_gt(seen.kept, 100);
    ck_assert_uint_gt(seen.released, 100);
    ck_assert_uint_gt(seen.late, 100);
    ck_assert_uint_gt(seen.lost, 100);
    ck_assert_uint_gt(seen.repeated, 100);
    ck_assert_uint_gt(seen.rival_questions, 100);
    ck_assert_uint_gt(seen.fenced_runs, 100);
    ck_assert_uint_gt(seen.stale_owners, 10);
    ck_assert_uint_gt(seen.operator_wins, 100);
    ck_assert_uint_gt(seen.operator_losses, 20);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("verdict worlds");
    tcase_add_test(loading_case(suite, "verdict worlds"),
                   each_key_takes_effect_once_whatever_becomes_of_verdicts);
    return suite;
}
