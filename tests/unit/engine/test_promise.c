/* Drives attempts at one key through random orders of retries, time passing, crashes, store
 * failures and failovers, and checks the promise after every step. */
#include "base/text.h"
#include "engine/claim_state.h"
#include "identity/sample.h"
#include "unit.h"

#include <stdlib.h>

enum {
    ACTORS = 6,
    STRAYS = 8,
    STEPS = 600,
    WORLDS = 1500,
    LEASE_MS = 10 * 1000,
    TTL_MS = 60 * 60 * 1000,
    LONGEST_FLIGHT_MS = 10 * 60 * 1000
};

/* What the upstream did with one forwarded request. */
struct execution {
    int64_t claimed_ms;
    const struct identity *identity;
    bool proved_harmless;
};

struct actor {
    bool alive, op_in_flight, has_reply, is_forwarding;
    struct claim_state state;
    struct store_op op;
    struct store_reply reply;
    struct buffer found;
    int64_t due_ms, applied_ms;
    size_t execution;
};

/* A write whose reply was lost, and which has yet to reach the store. */
struct stray {
    struct store_op op;
    struct buffer expected, value;
    int64_t latest_ms; /* 0 for a free place */
};

struct world {
    uint64_t random;
    int seed;
    int64_t now_ms;
    bool is_calm;   /* no more faults */
    bool may_block; /* something happened that is allowed to leave the key taken */
    struct buffer value;
    int64_t expires_ms;
    struct buffer replica_value; /* has every acknowledged write, and perhaps later ones */
    int64_t replica_expires_ms;
    struct actor actors[ACTORS];
    struct stray strays[STRAYS];
    struct execution executions[STEPS + 1];
    size_t execution_count;
    uint64_t tokens;
};

/* Two callers, each with two requests, under one key. */
static struct built_sample requests[2][2];

static size_t replays_seen, reruns_seen, strays_landed, frees_checked;

static uint32_t roll(struct world *world, uint32_t bound)
{
    return unit_random(&world->random, bound);
}

static bool has_value(const struct world *world)
{
    return world->value.size && world->now_ms < world->expires_ms;
}

static enum store_result apply(struct world *world, const struct store_op *op)
{
    bool present = has_value(world);
    bool matches = present && slice_starts_with(buffer_slice(&world->value), op->expected);
    bool applies = (op->verb == STORE_INSERT && !present) ||
                   (op->verb == STORE_DELETE && matches) ||
                   (op->verb == STORE_SWAP && (matches || (!present && op->or_absent)));
    if (!applies)
        return present ? STORE_FOUND : STORE_ABSENT;
    world->value.size = 0;
    if (op->verb != STORE_DELETE)
        buffer_add(&world->value, op->value);
    world->expires_ms = world->now_ms + op->ttl_ms;
    return STORE_APPLIED;
}

static void replicate(struct world *world)
{
    world->replica_value.size = 0;
    buffer_add(&world->replica_value, buffer_slice(&world->value));
    world->replica_expires_ms = world->expires_ms;
}

static void fail_over(struct world *world)
{
    world->value.size = 0;
    buffer_add(&world->value, buffer_slice(&world->replica_value));
    world->expires_ms = world->replica_expires_ms;
}

static void delay_write(struct world *world, const struct store_op *op)
{
    struct stray *stray = &world->strays[roll(world, STRAYS)];
    stray->expected.size = stray->value.size = 0;
    buffer_add(&stray->expected, op->expected);
    buffer_add(&stray->value, op->value);
    stray->op = *op;
    stray->op.expected = buffer_slice(&stray->expected);
    stray->op.value = buffer_slice(&stray->value);
    stray->latest_ms = world->now_ms + LONGEST_FLIGHT_MS;
}

static void land_stray(struct world *world, struct stray *stray)
{
    if (world->now_ms <= stray->latest_ms && apply(world, &stray->op) == STORE_APPLIED)
        strays_landed++;
    stray->latest_ms = 0;
}

static void serve(struct world *world, struct actor *actor)
{
    struct store_reply *reply = &actor->reply;
    uint32_t fault = world->is_calm ? 9 : roll(world, 10);
    *reply = (struct store_reply){.result = STORE_FAILED};
    if (fault == 1)
        delay_write(world, &actor->op);
    if (fault >= 2)
        reply->result = apply(world, &actor->op);
    if (fault == 1 || fault == 2)
        reply->result = actor->op.verb == STORE_GET ? STORE_FAILED : STORE_UNKNOWN;
    if (reply->result == STORE_APPLIED)
        replicate(world);

    actor->found.size = 0;
    buffer_add(&actor->found, buffer_slice(&world->value));
    reply->current.value = buffer_slice(&actor->found);
    reply->current.remaining_ms =
        actor->op.verb == STORE_GET ? world->expires_ms - world->now_ms : STORE_LIFETIME_UNTOLD;
    actor->applied_ms = world->now_ms;
    actor->has_reply = true;
}

static void forward(struct world *world, struct actor *actor)
{
    for (size_t i = 0; i < world->execution_count; i++) {
        const struct execution *earlier = &world->executions[i];
        ck_assert_msg(earlier->proved_harmless ||
                          llabs(actor->applied_ms - earlier->claimed_ms) >= TTL_MS,
                      "seed %d: ran twice within the ttl", world->seed);
    }
    reruns_seen += world->execution_count > 0;
    actor->is_forwarding = true;
    actor->execution = world->execution_count++;
    world->executions[actor->execution] =
        (struct execution){actor->applied_ms, actor->state.identity, false};
}

static void check_replay(struct world *world, const struct actor *actor,
                         const struct finding *finding)
{
    struct arena arena = {};
    struct stored_response response;
    int64_t index;
    ck_assert(seal_open(&finding->record, &finding->caller_key, nullptr, &response, &arena));
    ck_assert(slice_to_number(response.body, &index) && (size_t)index < world->execution_count);
    arena_free(&arena);
    const struct execution *execution = &world->executions[index];
    ck_assert_msg(!execution->proved_harmless, "seed %d: replayed a released answer", world->seed);
    ck_assert_msg(execution->identity == actor->state.identity,
                  "seed %d: replayed to a stranger, or for another request", world->seed);
    replays_seen++;
}

static void retire(struct actor *actor)
{
    claim_state_free(&actor->state);
    buffer_free(&actor->found);
    *actor = (struct actor){};
}

static void hear_reply(struct world *world, struct actor *actor)
{
    struct claim_step step;
    claim_state_on_reply(&actor->state, &actor->reply, world->now_ms, &step);
    actor->has_reply = actor->op_in_flight = false;
    actor->due_ms = world->now_ms + step.delay_ms;
    if (step.event == CLAIM_WON)
        forward(world, actor);
    if (step.event == CLAIM_LOST && step.verdict == VERDICT_REPLAY)
        check_replay(world, actor, &step.finding);
    if (actor->state.phase == CLAIM_OVER)
        retire(actor);
}

static void end_attempt(struct world *world, struct actor *actor)
{
    /* Mostly releases, since a kept answer ends the story for an hour. */
    uint32_t dice = roll(world, 8);
    enum settlement settlement = dice == 0   ? SETTLEMENT_KEEP
                                 : dice == 1 ? SETTLEMENT_UNKNOWN
                                             : SETTLEMENT_RELEASE;
    world->executions[actor->execution].proved_harmless = settlement == SETTLEMENT_RELEASE;
    world->may_block |= settlement != SETTLEMENT_RELEASE;

    char digits[TEXT_NUMBER_SIZE];
    struct stored_response response = {.body = text_number(actor->execution, digits)};
    claim_state_settle(
        &actor->state,
        &(struct attempt_result){.settlement = settlement, .status = 201, .response = &response},
        world->now_ms);
    actor->is_forwarding = false;
    actor->due_ms = world->now_ms;
}

static void arrive(struct world *world, struct actor *actor)
{
    const struct policy policy = {
        .ttl_ms = TTL_MS, .processing_ttl_ms = TTL_MS, .lease_ms = LEASE_MS};
    size_t caller = roll(world, 5) == 0, request = roll(world, 5) == 0;
    struct claim_request claim = {.identity = &requests[caller][request].identity,
                                  .policy = &policy,
                                  .method = SLICE("POST")};
    world->tokens++;
    memcpy(&claim.attempt, &world->tokens, sizeof world->tokens);
    actor->alive = true;
    claim_state_init(&actor->state, &claim, world->now_ms);
}

static void advance(struct world *world, struct actor *actor)
{
    if (actor->is_forwarding && roll(world, 3) == 0) {
        end_attempt(world, actor);
    } else if (actor->has_reply) {
        hear_reply(world, actor);
    } else if (actor->op_in_flight) {
        serve(world, actor);
    } else if (actor->due_ms <= world->now_ms) {
        claim_state_next(&actor->state, world->now_ms, &actor->op);
        actor->op_in_flight = true;
    }
}

static void take_step(struct world *world, bool with_crashes)
{
    struct actor *actor = &world->actors[roll(world, ACTORS)];
    uint32_t dice = roll(world, 200);
    if (dice < 20) {
        world->now_ms += roll(world, LEASE_MS);
    } else if (dice < 30) {
        land_stray(world, &world->strays[roll(world, STRAYS)]);
    } else if (dice == 30 && with_crashes) {
        world->now_ms += roll(world, TTL_MS);
    } else if (dice < 34 && with_crashes && actor->alive) {
        if (actor->op_in_flight && !actor->has_reply)
            delay_write(world, &actor->op);
        retire(actor);
    } else if (dice >= 196) {
        fail_over(world);
    } else if (dice >= 192) {
        replicate(world);
    } else if (actor->alive) {
        advance(world, actor);
    } else {
        arrive(world, actor);
    }
}

/* With the faults over, every attempt comes to an end, and a released key is really free. */
static void calm_down(struct world *world)
{
    world->is_calm = true;
    for (bool busy = true; busy; world->now_ms += 1000) {
        busy = false;
        for (struct actor *actor = world->actors; actor < world->actors + ACTORS; actor++) {
            busy |= actor->alive;
            for (int i = 0; i < 3 && actor->alive; i++)
                advance(world, actor);
        }
        land_stray(world, &world->strays[roll(world, STRAYS)]);
        ck_assert_msg(world->now_ms < (int64_t)STEPS * TTL_MS, "seed %d: no end", world->seed);
    }
    ck_assert_msg(world->may_block || !has_value(world), "seed %d: left blocked", world->seed);
    frees_checked += !world->may_block;
}

START_TEST(promise_holds_in_every_order)
{
    static struct world world;
    for (size_t i = 0; i < 4; i++)
        sample_identify(&requests[i / 2][i % 2],
                        WITH(.host = i / 2 ? "a" : "b", .body = i % 2 ? "a" : "b"));
    for (int seed = 0; seed < WORLDS; seed++) {
        bool with_crashes = seed % 2;
        world = (struct world){.random = (uint64_t)seed, .seed = seed, .now_ms = 1};
        world.may_block = with_crashes;
        for (int step = 0; step < (with_crashes ? STEPS : STEPS / 6); step++)
            take_step(&world, with_crashes);
        if (!with_crashes)
            calm_down(&world);

        for (size_t i = 0; i < ACTORS; i++)
            retire(&world.actors[i]);
        for (size_t i = 0; i < STRAYS; i++) {
            buffer_free(&world.strays[i].expected);
            buffer_free(&world.strays[i].value);
        }
        buffer_free(&world.value);
        buffer_free(&world.replica_value);
    }
    /* The worlds must reach the cases that matter. */
    ck_assert_uint_gt(replays_seen, 100);
    ck_assert_uint_gt(reruns_seen, 100);
    ck_assert_uint_gt(strays_landed, 100);
    ck_assert_uint_gt(frees_checked, 100);
}
END_TEST

Suite *unit_suite(void)
{
    return UNIT_SUITE("promise", promise_holds_in_every_order);
}
