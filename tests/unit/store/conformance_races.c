#include "conformance.h"

#include "base/thread.h"

enum {
    RACERS = 4,
    IDS = 200
};

/* Each racer has its own thread and loop, and tries every id, in an order of its own. */
struct racer {
    char mark;
    pthread_t thread;
    struct trial trials[IDS];
};

static struct racer racers[RACERS];
static struct store_id ids[IDS];
static struct store_op contested;
static pthread_barrier_t start_line;

static void *run_racer(void *argument)
{
    struct racer *racer = argument;
    struct store_client client;
    store_client_start(&client, tested_store);
    assert_result(perform(&client, get_op(random_id())), STORE_ABSENT);
    pthread_barrier_wait(&start_line);

    for (int step = 0; step < IDS; step++) {
        int i = racer->mark % 2 ? step : IDS - 1 - step;
        struct trial *trial = &racer->trials[i];
        trial->op = contested;
        trial->op.id = ids[i];
        trial->op.value = (struct slice){&racer->mark, 1};
        trial_submit(&client, trial);
    }
    store_client_wait(&client);
    store_client_stop(&client);
    return nullptr;
}

static const struct racer *sole_winner(int i)
{
    const struct racer *winner = nullptr;
    for (int r = 0; r < RACERS; r++)
        if (racers[r].trials[i].result == STORE_APPLIED) {
            ck_assert_msg(!winner, "two racing writes were both applied");
            winner = &racers[r];
        }
    ck_assert_msg(winner, "no racing write was applied: %s", racers[0].trials[i].failure.text);
    return winner;
}

static void race(struct store_op op)
{
    contested = op;
    pthread_barrier_init(&start_line, nullptr, RACERS);
    for (int r = 0; r < RACERS; r++) {
        racers[r].mark = (char)('0' + r);
        racers[r].thread = thread_start("racer", run_racer, &racers[r]);
    }
    for (int r = 0; r < RACERS; r++)
        pthread_join(racers[r].thread, nullptr);

    for (int i = 0; i < IDS; i++) {
        const struct racer *winner = sole_winner(i);
        for (const struct racer *loser = racers; loser < racers + RACERS; loser++)
            if (loser != winner && op.verb == STORE_DELETE)
                assert_result(&loser->trials[i], STORE_ABSENT);
            else if (loser != winner)
                assert_found(&loser->trials[i], winner->trials[i].op.value);
    }
}

/* Chooses the ids, and stores "start" under each unless `ttl_ms` is 0. */
static void lay_out(int64_t ttl_ms)
{
    static struct trial trials[IDS];
    for (int i = 0; i < IDS; i++) {
        ids[i] = random_id();
        trials[i].op = insert_op(ids[i], SLICE("start"), ttl_ms);
        if (ttl_ms)
            trial_submit(&tested_client, &trials[i]);
    }
    store_client_wait(&tested_client);
}

START_TEST(one_racing_insert_wins)
{
    lay_out(0);
    race((struct store_op){.verb = STORE_INSERT, .ttl_ms = HOUR_MS});
}

START_TEST(one_racing_insert_takes_over_an_expired_id)
{
    lay_out(20);
    for (int i = 0; i < IDS; i++)
        perform_until(&tested_client, get_op(ids[i]), STORE_ABSENT);
    race((struct store_op){.verb = STORE_INSERT, .ttl_ms = HOUR_MS});
}

START_TEST(one_racing_swap_wins)
{
    lay_out(_i == 2 ? 0 : HOUR_MS);
    race((struct store_op){
        .verb = STORE_SWAP, .expected = SLICE("start"), .ttl_ms = HOUR_MS, .or_absent = _i > 0});
}

START_TEST(one_racing_delete_wins)
{
    lay_out(HOUR_MS);
    race((struct store_op){.verb = STORE_DELETE, .expected = SLICE("start")});
}

START_TEST(one_of_a_sessions_own_inserts_wins)
{
    static const char marks[] = "abcdefghijklmnopqrstuvwxyz";
    static struct trial trials[sizeof marks];
    struct store_id id = random_id();
    for (size_t i = 0; i < COUNT_OF(trials); i++) {
        trials[i].op = insert_op(id, (struct slice){&marks[i], 1}, HOUR_MS);
        trial_submit(&tested_client, &trials[i]);
    }
    store_client_wait(&tested_client);

    struct slice kept = buffer_slice(&perform(&tested_client, get_op(id))->value);
    ck_assert_uint_eq(kept.size, 1);
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        if (slice_equal(trials[i].op.value, kept))
            assert_result(&trials[i], STORE_APPLIED);
        else
            assert_found(&trials[i], kept);
}

static void insert_again(struct trial *trial, const struct store_reply *reply)
{
    if (reply->result == STORE_APPLIED)
        trial_submit(trial->client, trial);
}

START_TEST(a_callback_may_submit_again)
{
    static struct trial trial = {.on_reply = insert_again};
    trial.op = insert_op(random_id(), SLICE("value"), HOUR_MS);
    trial_submit(&tested_client, &trial);
    store_client_wait(&tested_client);
    assert_found(&trial, SLICE("value"));
}

static void spoil_value(struct trial *trial, const struct store_reply *)
{
    char *value = (char *)trial->op.value.data;
    memset(value, '!', trial->op.value.size);
    free(value);
}

/* The loop gets _i turns, so the work is caught at different stages. */
START_TEST(a_session_ends_with_work_under_way)
{
    static struct trial trials[IDS];
    struct store_client client;
    store_client_start(&client, tested_store);
    if (_i)
        assert_result(perform(&client, get_op(random_id())), STORE_ABSENT);
    for (int i = 0; i < IDS; i++) {
        trials[i].op = insert_op(random_id(), slice_of(memory_check(strdup("value"))), HOUR_MS);
        trials[i].on_reply = spoil_value;
        trial_submit(&client, &trials[i]);
    }
    for (int turn = 1; turn < _i && client.under_way; turn++)
        event_base_loop(client.loop->base, EVLOOP_ONCE);
    store_client_stop(&client);

    for (int i = 0; i < IDS; i++) {
        const struct trial *now = perform(&tested_client, get_op(trials[i].op.id));
        if (trials[i].result == STORE_FAILED)
            assert_result(now, STORE_ABSENT);
        else if (trials[i].result != STORE_UNKNOWN || now->result != STORE_ABSENT)
            assert_found(now, SLICE("value"));
    }
}

void conformance_add_races(TCase *tests)
{
    tcase_add_test(tests, one_racing_insert_wins);
    tcase_add_test(tests, one_racing_insert_takes_over_an_expired_id);
    tcase_add_loop_test(tests, one_racing_swap_wins, 0, 3);
    tcase_add_test(tests, one_racing_delete_wins);
    tcase_add_test(tests, one_of_a_sessions_own_inserts_wins);
    tcase_add_test(tests, a_callback_may_submit_again);
    tcase_add_loop_test(tests, a_session_ends_with_work_under_way, 0, 4);
}
