/* store.c's deadlines, over a driver that never replies by itself. */
#include "store_client.h"

#include "base/clock.h"
#include "store/driver.h"

enum {
    TIMEOUT_MS = 20
};

static enum store_progress progress;
static struct store_session session;
static struct store_client client;

static struct store_session *session_new(struct store *, struct loop *)
{
    session = (struct store_session){};
    return &session;
}

static void session_free(struct store_session *ended)
{
    ck_assert(list_empty(&ended->ops));
}

static void submit(struct store_session *, struct store_op *)
{
}

static enum store_progress give_up(struct store_op *op, struct error *timeout)
{
    ck_assert(session.ending || clock_ms() >= op->deadline_ms);
    error_set(timeout, "too slow");
    if (progress == STORE_COMPLETED)
        store_complete(op, &(struct store_reply){.result = STORE_APPLIED});
    return progress;
}

static const struct store_driver driver = {
    .session_new = session_new, .session_free = session_free, .submit = submit, .give_up = give_up};
static struct store store = {.driver = &driver,
                             .timeout_ms = TIMEOUT_MS,
                             .health = {.name = "the store", .lock = PTHREAD_MUTEX_INITIALIZER}};

static const struct {
    enum store_verb verb;
    enum store_progress progress;
    enum store_result result;
} cases[] = {
    {STORE_INSERT, STORE_NOT_LANDED, STORE_FAILED},
    {STORE_INSERT, STORE_MAY_HAVE_LANDED, STORE_UNKNOWN},
    {STORE_INSERT, STORE_COMPLETED, STORE_APPLIED},
    {STORE_GET, STORE_MAY_HAVE_LANDED, STORE_FAILED},
};

static void start_case(size_t index, struct trial *trial)
{
    progress = cases[index].progress;
    *trial = (struct trial){.op.verb = cases[index].verb};
    store_client_start(&client, &store);
    trial_submit(&client, trial);
}

static void assert_ended(size_t index, const struct trial *trial, const char *failure)
{
    ck_assert_int_eq(trial->completions, 1);
    assert_result(trial, cases[index].result);
    if (progress != STORE_COMPLETED)
        ck_assert_str_eq(trial->failure.text, failure);
}

START_TEST(an_overdue_operation_ends_as_its_driver_says)
{
    struct trial trial;
    start_case((size_t)_i, &trial);
    store_client_wait(&client);
    store_client_stop(&client);
    assert_ended((size_t)_i, &trial, "too slow");
}

START_TEST(the_end_of_a_session_ends_its_operations)
{
    struct trial trial;
    start_case((size_t)_i, &trial);
    store_client_stop(&client);
    assert_ended((size_t)_i, &trial, "the daemon is stopping");
}

static void submit_another(struct trial *trial, const struct store_reply *)
{
    trial_submit(&client, trial + 1);
}

START_TEST(an_operation_submitted_at_a_deadline_gets_its_own)
{
    struct trial trials[2] = {{.on_reply = submit_another}};
    progress = STORE_NOT_LANDED;
    store_client_start(&client, &store);
    trial_submit(&client, &trials[0]);
    store_client_wait(&client);
    store_client_stop(&client);
    ck_assert_str_eq(trials[1].failure.text, "too slow");
    ck_assert_int_ge(trials[1].op.deadline_ms, trials[0].op.deadline_ms + TIMEOUT_MS);
}

Suite *unit_suite(void)
{
    Suite *suite = suite_create("store deadlines");
    TCase *tests = unit_case(suite, "deadlines");
    tcase_add_loop_test(tests, an_overdue_operation_ends_as_its_driver_says, 0, COUNT_OF(cases));
    tcase_add_loop_test(tests, the_end_of_a_session_ends_its_operations, 0, COUNT_OF(cases));
    tcase_add_test(tests, an_operation_submitted_at_a_deadline_gets_its_own);
    return suite;
}
