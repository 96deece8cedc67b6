/* `keys release`, `resolve` and `erase`: their arguments and messages. claims/amend.h does the
 * work. */
#include "admin/keys.h"

#include "admin/arguments.h"
#include "admin/keys_audit.h"
#include "admin/keys_errors.h"
#include "admin/record_route.h"
#include "base/text.h"
#include "claims/amend.h"

#include <stdio.h>

enum {
    MAX_REASON = 1000
};

struct action {
    const char *name, *done, *effect;
    enum settlement settlement;
    bool erases;
};

/* Lives in the call's arena. */
struct amend_command {
    struct amendment amendment;
    const struct action *action;
    struct token attempt; /* of the record that was read */
    struct admin_call *call;
    struct config *config; /* retained, since a reload may come while the store works */
    struct error refusal;  /* why prepare() declined */
};

static bool prepare(struct amendment *amendment, const struct record *record)
{
    struct amend_command *command = CONTAINER_OF(amendment, struct amend_command, amendment);
    struct admin_call *call = command->call;
    if (admin_call_is_abandoned(call))
        return false;
    command->attempt = record->attempt;
    if (amendment->settlement == SETTLEMENT_RELEASE)
        return true;
    amendment->policy = &record_route(command->config, record, &call->arena)->policy;
    amendment->body = buffer_slice(&call->body);
    return arguments_response(call, &amendment->response, &command->refusal);
}

static void note_omissions(struct admin_call *call, const struct policy *policy,
                           const struct headers *headers)
{
    for (size_t i = 0; i < headers->count; i++)
        if (!decide_stores_header(policy, &headers->lines[i]))
            buffer_printf(&call->response_body, "left out %.*s, which this route does not replay\n",
                          SLICE_ARGS(headers->lines[i].name));
    if (call->body.size && !headers_find(headers, HEADER_CONTENT_TYPE))
        buffer_add(&call->response_body,
                   SLICE("the body has no Content-Type; if clients need one, resolve "
                         "again with --force and --header\n"));
}

static void audit(struct amend_command *command, const char *id, bool is_confirmed)
{
    char message[128];
    snprintf(message, sizeof message, "an operator %s%s the key %s%s",
             is_confirmed ? "" : "may have ", command->action->done, id,
             command->amendment.force ? " with --force" : "");
    keys_audit(command->call, message, command->action->name, &command->amendment.id,
               &command->attempt);
}

static void say_applied(struct amend_command *command, const char *id, const char *why)
{
    const struct amendment *amendment = &command->amendment;
    const struct action *action = command->action;
    if (action->erases && *why) {
        admin_call_say(command->call, 503,
                       "retries of %s now get 410, but pieces of its answer stay in the store "
                       "until they expire: %s",
                       id, why);
        return;
    }
    if (amendment->twin_result == TWIN_UNCHANGED) {
        char twin[2 * STORE_ID_SIZE];
        admin_call_say(command->call, 503,
                       "%s %s, but not its twin %.*s, which is in another state or in a store that "
                       "fails; look at it, and repeat the command for that id",
                       action->done, id,
                       SLICE_ARGS(text_hex(amendment->twin.id.bytes, STORE_ID_SIZE, twin)));
        return;
    }
    if (amendment->twin_result == TWIN_OUT_OF_REACH)
        buffer_add(&command->call->response_body,
                   SLICE("left its twin alone, which is in a store that this daemon lacks\n"));
    note_omissions(command->call, amendment->policy, &amendment->response.headers);
    admin_call_say(command->call, 200, "%s %s: %s", action->done, id, action->effect);
}

static void say_result(struct amend_command *command, enum amend_result result, const char *why)
{
    const struct amendment *amendment = &command->amendment;
    struct admin_call *call = command->call;
    char id[2 * STORE_ID_SIZE + 1] = "";
    text_hex(amendment->id.bytes, STORE_ID_SIZE, id);

    switch (result) {
    case AMEND_APPLIED:
        audit(command, id, true);
        say_applied(command, id, why);
        break;
    case AMEND_ABSENT:
        keys_say_absent(call, &amendment->id);
        break;
    case AMEND_UNREADABLE:
        admin_call_say(call, 409,
                       "the record is unreadable, and was left alone: its secret is not in "
                       "secret_file, or another version of idemproxy or another program wrote it");
        break;
    case AMEND_OTHER_ATTEMPT:
        admin_call_say(call, 409,
                       "the record is another attempt's, and was left alone; see `keys show %s`",
                       id);
        break;
    case AMEND_NOT_DONE:
        admin_call_say(call, 409,
                       "the request is not done, so it has no answer to erase; see `keys show %s`",
                       id);
        break;
    case AMEND_UNSAFE:
        admin_call_say(call, 409, "%s; add --force to go ahead all the same", why);
        break;
    case AMEND_DECLINED:
        admin_call_say(call, 400, "%s", command->refusal.text);
        break;
    case AMEND_BAD_RESPONSE:
        admin_call_say(call, 400, "%s", why);
        break;
    case AMEND_CHANGED:
        admin_call_say(call, 409,
                       "the record changed meanwhile and was left alone; see `keys show %s`", id);
        break;
    case AMEND_STORE_FAILED:
        keys_say_store_failed(call, why);
        break;
    case AMEND_UNCONFIRMED:
        audit(command, id, false);
        admin_call_say(call, 503,
                       "the store did not confirm the change (%s); check with `keys show %s`", why,
                       id);
        break;
    }
}

static void on_done(struct amendment *amendment, enum amend_result result, const char *why)
{
    struct amend_command *command = CONTAINER_OF(amendment, struct amend_command, amendment);
    struct config *config = command->config;
    say_result(command, result, why); /* frees the command */
    config_release(config);
}

static bool check_reason(struct admin_call *call, struct error *error)
{
    return admin_call_option(call, "reason").size <= MAX_REASON ||
           error_set(error, "--reason is over %d bytes", MAX_REASON);
}

static void start(struct admin_call *call, const struct action *action)
{
    struct store_id id;
    const struct token *attempt;
    struct error error;
    if (!arguments_id(call, &id, &error) || !arguments_attempt(call, &attempt, &error) ||
        !check_reason(call, &error)) {
        admin_call_say(call, 400, "%s", error.text);
        return;
    }
    struct amend_command *command = arena_zeroed(&call->arena, sizeof *command);
    command->action = action;
    command->call = call;
    command->config = config_retain(call->daemon->config);
    command->amendment = (struct amendment){.id = id,
                                            .settlement = action->settlement,
                                            .erases = action->erases,
                                            .attempt = attempt,
                                            .force = arguments_has(call, "force"),
                                            .secrets = &command->config->secrets,
                                            .other_session = call->daemon->previous_session,
                                            .prepare = prepare,
                                            .on_done = on_done};
    amend_start(&command->amendment, call->daemon->session);
}

void keys_release(struct admin_call *call)
{
    static const struct action release = {"release", "released", "the next retry will run",
                                          SETTLEMENT_RELEASE, false};
    start(call, &release);
}

void keys_resolve(struct admin_call *call)
{
    static const struct action resolve = {"resolve", "resolved", "retries now get this answer",
                                          SETTLEMENT_KEEP, false};
    start(call, &resolve);
}

void keys_erase(struct admin_call *call)
{
    static const struct action erase = {"erase", "erased", "retries now get 410", SETTLEMENT_KEEP,
                                        true};
    start(call, &erase);
}
