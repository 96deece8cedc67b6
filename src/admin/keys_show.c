/* `keys show`. During a move, a record that is not in the current place may be in the previous. */
#include "admin/keys.h"

#include "admin/arguments.h"
#include "admin/keys_errors.h"
#include "admin/view.h"

/* False if there is no record, and the call goes on. */
static bool show(struct admin_call *call, const struct store_reply *reply)
{
    if (reply->failure) {
        keys_say_store_failed(call, reply->failure);
        return true;
    }
    if (reply->result != STORE_FOUND || !decide_is_key(&call->op.id, reply->current.value))
        return false;
    bool json = arguments_has(call, "json");
    struct store_entry entry = reply->current;
    entry.id = call->op.id;
    struct view view;
    view_init(&view, &entry, &call->daemon->config->secrets, true);
    view_write_fields(&call->response_body, &view, json);
    admin_call_finish(call, json ? "application/x-ndjson" : "text/plain");
    return true;
}

static void on_previous_record(struct admin_call *call, const struct store_reply *reply)
{
    if (!show(call, reply))
        keys_say_absent(call, &call->op.id);
}

static void on_record(struct admin_call *call, const struct store_reply *reply)
{
    struct error error;
    if (show(call, reply))
        return;
    if (call->daemon->previous_session)
        call->session = call->daemon->previous_session;
    call->op = (struct store_op){.verb = STORE_GET};
    if (arguments_previous_id(call, &call->op.id, &error))
        admin_call_store(call, on_previous_record);
    else
        admin_call_say(call, 400, "%s", error.text);
}

void keys_show(struct admin_call *call)
{
    struct error error;
    call->op = (struct store_op){.verb = STORE_GET};
    if (arguments_id(call, &call->op.id, &error))
        admin_call_store(call, on_record);
    else
        admin_call_say(call, 400, "%s", error.text);
}
