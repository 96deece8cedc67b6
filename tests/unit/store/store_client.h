/* A blocking way to use a store from a test. */
#pragma once

#include "store/store.h"
#include "unit.h"

enum {
    HOUR_MS = 3600 * 1000
};

/* One loop and its session. */
struct store_client {
    struct loop *loop;
    struct store_session *session;
    size_t under_way;
    bool submitting;
};

/* An operation and a copy of its reply. */
struct trial {
    struct store_op op;
    struct store_client *client;
    int completions;
    enum store_result result;
    struct buffer value;
    int64_t remaining_ms;
    struct error failure;
    struct store_cursor next;
    /* Optional. Sees the reply before the trial counts as done. */
    void (*on_reply)(struct trial *trial, const struct store_reply *reply);
};

/* The defaults, but for a timeout that a loaded machine can meet. */
struct store_settings test_settings(const char *url);
struct store *open_or_abort(const struct store_settings *settings);

void store_client_start(struct store_client *client, struct store *store);
void store_client_stop(struct store_client *client);

/* Runs the loop until nothing is under way. */
void store_client_wait(struct store_client *client);

void trial_submit(struct store_client *client, struct trial *trial);

/* Runs one operation. The trial is the thread's, and valid until its next call. */
const struct trial *perform(struct store_client *client, struct store_op op);

/* Repeats an operation until it has the given result. */
void perform_until(struct store_client *client, struct store_op op, enum store_result result);

struct store_id random_id(void);
struct store_op insert_op(struct store_id id, struct slice value, int64_t ttl_ms);
struct store_op swap_op(struct store_id id, struct slice expected, struct slice value,
                        int64_t ttl_ms);
struct store_op delete_op(struct store_id id, struct slice expected);
struct store_op get_op(struct store_id id);

#define assert_result(trial, expected) assert_result_at(trial, expected, __LINE__)
#define assert_found(trial, value) assert_found_at(trial, value, __LINE__)
void assert_result_at(const struct trial *trial, enum store_result expected, int line);
void assert_found_at(const struct trial *trial, struct slice value, int line);

/* A folder for files, which the fixture removes afterwards. */
extern char scratch_folder[];
void scratch_create(void);
void scratch_remove(void);

/* A `sqlite:` URL for a file there that no other test uses. */
const char *scratch_url(void);
