/* Reads what an operator typed. Results live in the call's arena. */
#pragma once

#include "admin/call.h"
#include "engine/record.h"

static inline bool arguments_has(struct admin_call *call, const char *name)
{
    return admin_call_option(call, name).data != nullptr;
}

/* The record that `id` names, or else `key` with `path`, `method`, `header` and the body. */
bool arguments_id(struct admin_call *call, struct store_id *id, struct error *error);

/* The same, under any `previous_scope`. */
bool arguments_previous_id(struct admin_call *call, struct store_id *id, struct error *error);

/* Null if there is no `attempt`. */
bool arguments_attempt(struct admin_call *call, const struct token **attempt, struct error *error);

/* `status` and `header`. A status that is no number becomes 0. */
bool arguments_response(struct admin_call *call, struct response *response, struct error *error);
