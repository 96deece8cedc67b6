/* Drives whole exchanges on two workers through random orders of events. Clients leave, streams
 * break, the store fails, time passes and workers stop; the promise is checked after every step. */
#include "proxy/worker.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    WORLDS = 1000,
    STEPS = 500,
    WORKERS = 2,
    KEYS = 4,
    NO_KEY = KEYS,
    CALLS = 100,
    BODY_SIZE = 8,
    RELEASE_STATUS = 429,
    LONGEST_PAUSE_MS = 15 * 1000 /* longer than a lease; a whole world is shorter than a ttl */
};

#define SETTINGS \
    UPSTREAM "late_timeout = 20s\n[idempotency]\nttl = 24h\nprocessing_ttl = 24h\nlease = 10s\n"

/* One request, from its client to what the upstream made of it. */
struct call {
    uint32_t key, caller;
    struct fake_stream *client, *upstream;
    bool gave_body, is_judged;

    int status;
    char body[BODY_SIZE + 1]; /* of the response: the call's number */
    size_t body_given;
    bool proved_harmless;
};

static struct world {
    uint64_t random;
    bool is_calm; /* no more faults */
    struct config *configs[WORKERS];
    struct exchanges workers[WORKERS];
    struct call calls[CALLS];
    size_t call_count, upstreams_seen;
} world;

static struct {
    size_t replays, reruns, strangers, late_replays, delayed_writes, pauses, unsettled;
    size_t leavings[STEP_COUNT];
} seen;

static uint32_t roll(size_t bound)
{
    return unit_random(&world.random, (uint32_t)bound);
}

static bool goes_wrong(size_t one_in)
{
    return !world.is_calm && roll(one_in) == 0;
}

static struct call *call_numbered(struct slice digits)
{
    int64_t number = 0;
    REQUIRE(slice_to_number(digits, &number) && (size_t)number < world.call_count,
            "a message names no call");
    return &world.calls[number];
}

static void check_new_run(struct fake_stream *upstream)
{
    struct call *call =
        call_numbered(slice_of(fake_header(&upstream->request.headers, "X-Request-Id")));
    REQUIRE(!call->upstream, "one request was forwarded twice");
    for (const struct call *other = world.calls; other < world.calls + world.call_count; other++) {
        if (other->upstream && other->key == call->key && call->key != NO_KEY) {
            REQUIRE(other->proved_harmless, "a key ran twice");
            seen.reruns++;
        }
    }
    call->upstream = upstream;
}

static void check_replay(const struct call *call)
{
    const struct call *first = call_numbered(buffer_slice(&call->client->body));
    REQUIRE(first->key == call->key && first->caller == call->caller, "replayed to a stranger");
    REQUIRE(first->upstream && first->upstream->gave_end && !first->proved_harmless &&
                first->status == call->client->response.status,
            "replayed what is not the key's answer");
    seen.replays++;
    seen.late_replays += first->client->response.status == 504;
}

/* A client takes a response for whole at its end, or at its last declared byte. */
static void check_response(struct call *call, bool store_replied)
{
    const struct fake_stream *client = call->client;
    const struct headers *headers = &client->response.headers;
    if (call->is_judged || !client->response.status ||
        !(client->is_ended || (int64_t)client->body.size == client->response.length))
        return;
    call->is_judged = true;
    if (strcmp(fake_header(headers, "Idempotency-Status"), "replayed") == 0) {
        check_replay(call);
    } else if (!strstr(fake_header(headers, "Content-Type"), "problem")) {
        REQUIRE(call_numbered(buffer_slice(&client->body)) == call && call->body_given == BODY_SIZE,
                "a client got another's response, or part of one as the whole");
        REQUIRE(store_replied || call->key == NO_KEY, "a response did not wait for its record");
    }
    seen.strangers += client->response.status == 422;
}

/* The fake streams check that no client gets a second response. */
static void check(bool store_replied)
{
    while (world.upstreams_seen < fake_upstream_count())
        check_new_run(fake_upstream(world.upstreams_seen++));
    for (size_t i = 0; i < world.call_count; i++)
        check_response(&world.calls[i], store_replied);
}

/* Key 0's body claims a coding, which sends it to a helper thread. */
static struct slice request_body(const struct call *call)
{
    static const char zeros[300];
    return (struct slice){zeros, call->key ? 1 : sizeof zeros};
}

static void arrive(void)
{
    char lines[200];
    size_t number = world.call_count++;
    struct call *call = &world.calls[number];
    *call = (struct call){.key = roll(KEYS + 1), .caller = roll(4) == 0};
    snprintf(call->body, sizeof call->body, "%08u", (unsigned char)number);
    snprintf(lines, sizeof lines, "X-Request-Id: %zu\nAuthorization: Bearer %u\n%s: k%u\n%s",
             number, call->caller, call->key == NO_KEY ? "X-Other" : "Idempotency-Key", call->key,
             call->key ? "" : "Content-Encoding: gzip");
    call->client = worker_request(&world.workers[roll(WORKERS)], "POST", lines,
                                  (int64_t)request_body(call).size);
}

static void move_client(struct call *call)
{
    struct fake_stream *client = call->client;
    if (goes_wrong(12)) {
        seen.leavings[((const struct exchange *)client->stream.owner)->step]++;
        fake_fail(client, STREAM_CLOSED, "the client left");
    } else if (client->is_congested) {
        fake_drain(client);
    } else if (!call->gave_body) {
        call->gave_body = true;
        fake_data(client, request_body(call));
    } else if (!client->gave_end) {
        fake_end(client);
    } else {
        client->is_congested = goes_wrong(2);
    }
}

static void move_upstream(struct call *call)
{
    struct fake_stream *upstream = call->upstream;
    if (goes_wrong(10)) {
        call->proved_harmless = !upstream->gave_head && roll(3);
        fake_fail(upstream, call->proved_harmless ? STREAM_UNREACHABLE : STREAM_CLOSED, "it broke");
    } else if (upstream->is_paused) {
        REQUIRE(call->client->is_held, "an upstream is held back for a client that has left");
        seen.pauses++;
    } else if (goes_wrong(12)) {
        fake_silence(upstream);
    } else if (!upstream->gave_head) {
        call->status = roll(2) ? 201 : RELEASE_STATUS;
        int64_t length = roll(2) ? BODY_SIZE : LENGTH_UNKNOWN;
        fake_head(upstream, call->status, length, roll(2) ? "Content-Type: text/event-stream" : "");
    } else if (call->body_given < BODY_SIZE) {
        struct slice piece = {call->body + call->body_given, BODY_SIZE / 2};
        call->body_given += piece.size;
        fake_data(upstream, piece);
    } else {
        call->proved_harmless = call->status == RELEASE_STATUS;
        fake_end(upstream);
    }
}

static bool is_held(const struct fake_stream *stream)
{
    return stream && stream->is_held;
}

/* Moves one stream of those that are held. False if there is none. */
static bool move_stream(void)
{
    size_t first = roll(world.call_count);
    for (size_t i = 0; i < world.call_count; i++) {
        struct call *call = &world.calls[(first + i) % world.call_count];
        if (is_held(call->upstream) && (!is_held(call->client) || roll(3)))
            move_upstream(call);
        else if (is_held(call->client))
            move_client(call);
        else
            continue;
        return true;
    }
    return false;
}

static void restart_worker(size_t index)
{
    seen.unsettled += worker_stop(&world.workers[index]);
    worker_start(&world.workers[index], world.configs[index]);
}

static void take_step(void)
{
    uint32_t dice = roll(400);
    bool store_replies = dice < 110 && fake_store_waiting();
    if (store_replies) {
        enum fate fate = goes_wrong(3) ? (enum fate)roll(FATE_COUNT) : FATE_SERVED;
        fake_store_complete(roll(fake_store_waiting()), fate);
    } else if (dice >= 380) {
        fake_loop_advance(roll(world.is_calm || roll(4) == 0 ? LONGEST_PAUSE_MS : 600));
    } else if (dice >= 360) {
        fake_loop_run_job();
    } else if (dice >= 350) {
        seen.delayed_writes += fake_store_land_delayed();
    } else if (dice == 349 && goes_wrong(2)) {
        restart_worker(roll(WORKERS));
    } else if ((dice >= 330 || !move_stream()) && !world.is_calm && world.call_count < CALLS) {
        arrive();
    }
    check(store_replies);
}

static size_t drained_count;

static void on_drained(struct task *)
{
    drained_count++;
}

/* With the faults over, every exchange ends by itself, and then every claim. */
static void calm_down(void)
{
    struct task drained[WORKERS] = {};
    world.is_calm = true;
    for (size_t i = 0; i < WORKERS; i++) {
        for (int steps = 0; !list_empty(&world.workers[i].all); steps++) {
            REQUIRE(steps < 20 * STEPS, "an exchange does not end");
            take_step();
        }
    }
    drained_count = 0;
    for (size_t i = 0; i < WORKERS; i++) {
        drained[i].run = on_drained;
        claims_drain(world.workers[i].claims, &drained[i]);
    }
    for (int steps = 0; drained_count < WORKERS; steps++) {
        REQUIRE(steps < 20 * STEPS, "a claim does not end");
        fake_loop_turn();
        take_step();
    }
    for (size_t i = 0; i < WORKERS; i++)
        REQUIRE(!worker_stop(&world.workers[i]), "a key is left unsettled");
    workers_finish();
}

START_TEST(promise_holds_for_whole_exchanges)
{
    struct config *impatient = load(SETTINGS),
                  *patient = load(SETTINGS "wait = 2s\n[server]\nmax_connections = 4\n");
    for (fake_seed = 0; fake_seed < WORLDS; fake_seed++) {
        world = (struct world){.random = (uint64_t)fake_seed, .configs = {impatient, patient}};
        for (size_t i = 0; i < WORKERS; i++)
            worker_start(&world.workers[i], world.configs[i]);
        for (int step = 0; step < STEPS; step++)
            take_step();
        calm_down();
    }

    /* The worlds must reach the cases that matter. */
    ck_assert_uint_gt(seen.replays, 100);
    ck_assert_uint_gt(seen.late_replays, 100);
    ck_assert_uint_gt(seen.reruns, 100);
    ck_assert_uint_gt(seen.strangers, 100);
    ck_assert_uint_gt(seen.delayed_writes, 100);
    ck_assert_uint_gt(seen.pauses, 100);
    ck_assert_uint_gt(seen.unsettled, 100);
    /* These small bodies are sent within one event, so no client can leave meanwhile. */
    static const enum step waits[] = {STEP_UPLOAD, STEP_IDENTIFY, STEP_CLAIM,
                                      STEP_RUN,    STEP_RECORD,   STEP_PASS};
    for (size_t i = 0; i < COUNT_OF(waits); i++)
        ck_assert_msg(seen.leavings[waits[i]] > 100, "few left in %d", waits[i]);
}
END_TEST

Suite *unit_suite(void)
{
    Suite *suite = suite_create("worlds");
    tcase_add_test(loading_case(suite, "worlds"), promise_holds_for_whole_exchanges);
    return suite;
}
