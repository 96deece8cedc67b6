#include "store_client.h"

#include "base/log.h"
#include "base/random.h"

#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

static const char *const result_names[] = {"APPLIED", "FOUND", "ABSENT", "FAILED", "UNKNOWN"};

struct store_settings test_settings(const char *url)
{
    return (struct store_settings){.url = url,
                                   .prefix = "conformance",
                                   .timeout_ms = 30000,
                                   .replicas = STORE_REPLICAS_AUTO,
                                   .create_schema = true};
}

struct store *open_or_abort(const struct store_settings *settings)
{
    log_configure(LOG_LEVEL_ERROR, LOG_FORMAT_TEXT);
    struct error error;
    struct store *store = store_open(settings, &error);
    ck_assert_msg(store, "%s", error.text);
    return store;
}

void store_client_start(struct store_client *client, struct store *store)
{
    struct error error;
    *client = (struct store_client){.loop = loop_new(&error)};
    ck_assert_msg(client->loop, "%s", error.text);
    client->session = store_session_new(store, client->loop);
}

void store_client_stop(struct store_client *client)
{
    store_session_free(client->session);
    ck_assert_msg(!client->under_way, "%zu operations outlived their session", client->under_way);
    loop_free(client->loop);
}

void store_client_wait(struct store_client *client)
{
    while (client->under_way)
        event_base_loop(client->loop->base, EVLOOP_ONCE);
}

static void on_done(struct store_op *op, const struct store_reply *reply)
{
    struct trial *trial = CONTAINER_OF(op, struct trial, op);
    if (trial->client->submitting)
        ck_abort_msg("an operation completed inside store_submit()");
    if (trial->completions++)
        ck_abort_msg("an operation completed twice");
    trial->client->under_way--;

    trial->result = reply->result;
    trial->next = reply->next;
    trial->value.size = 0;
    trial->failure.text[0] = '\0';
    if (reply->result == STORE_FOUND) {
        buffer_add(&trial->value, reply->current.value);
        trial->remaining_ms = reply->current.remaining_ms;
    } else if (reply->result == STORE_FAILED || reply->result == STORE_UNKNOWN) {
        ck_assert_msg(reply->failure && *reply->failure, "a failure came without its cause");
        error_set(&trial->failure, "%s", reply->failure);
    }
    if (trial->on_reply)
        trial->on_reply(trial, reply);
}

void trial_submit(struct store_client *client, struct trial *trial)
{
    trial->client = client;
    trial->completions = 0;
    trial->op.on_done = on_done;
    client->under_way++;
    client->submitting = true;
    store_submit(client->session, &trial->op);
    client->submitting = false;
}

const struct trial *perform(struct store_client *client, struct store_op op)
{
    static thread_local struct trial trial;
    trial.op = op;
    trial_submit(client, &trial);
    store_client_wait(client);
    return &trial;
}

void perform_until(struct store_client *client, struct store_op op, enum store_result result)
{
    while (perform(client, op)->result != result)
        usleep(5000);
}

struct store_id random_id(void)
{
    struct store_id id;
    random_fill(id.bytes, sizeof id.bytes);
    return id;
}

struct store_op insert_op(struct store_id id, struct slice value, int64_t ttl_ms)
{
    return (struct store_op){.verb = STORE_INSERT, .id = id, .value = value, .ttl_ms = ttl_ms};
}

struct store_op swap_op(struct store_id id, struct slice expected, struct slice value,
                        int64_t ttl_ms)
{
    return (struct store_op){
        .verb = STORE_SWAP, .id = id, .expected = expected, .value = value, .ttl_ms = ttl_ms};
}

struct store_op delete_op(struct store_id id, struct slice expected)
{
    return (struct store_op){.verb = STORE_DELETE, .id = id, .expected = expected};
}

struct store_op get_op(struct store_id id)
{
    return (struct store_op){.verb = STORE_GET, .id = id};
}

void assert_result_at(const struct trial *trial, enum store_result expected, int line)
{
    if (trial->result != expected)
        ck_abort_msg("at line %d: expected %s, got %s %s", line, result_names[expected],
                     result_names[trial->result], trial->failure.text);
}

void assert_found_at(const struct trial *trial, struct slice value, int line)
{
    assert_result_at(trial, STORE_FOUND, line);
    if (!slice_equal(buffer_slice(&trial->value), value))
        ck_abort_msg("at line %d: found %zu bytes that are not the expected %zu", line,
                     trial->value.size, value.size);
}

char scratch_folder[64];

void scratch_create(void)
{
    strcpy(scratch_folder, "/tmp/idemproxy-store-XXXXXX");
    ck_assert(mkdtemp(scratch_folder));
}

static int remove_entry(const char *path, const struct stat *, int, struct FTW *)
{
    return remove(path);
}

void scratch_remove(void)
{
    nftw(scratch_folder, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

const char *scratch_url(void)
{
    static char url[128];
    static int count;
    snprintf(url, sizeof url, "sqlite:%s/%d-%d.db", scratch_folder, getpid(), count++);
    return url;
}
