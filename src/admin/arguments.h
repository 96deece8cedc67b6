/* Reads what an operator typed. Results live in the call's arena. */
#pragma once

#include "admin/call.h"

/* The record that `id` names, or else `key` with `path`, `method`, `header` and the body. */
bool arguments_id(struct admin_call *call, struct store_id *id, struct error *error);

/* `status` and `header`. A status that is no number becomes 0. */
bool arguments_answer(struct admin_call *call, struct response *answer, struct error *error);
