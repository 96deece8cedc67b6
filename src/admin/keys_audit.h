/* The log's line for each change that an operator makes. */
#pragma once

#include "admin/call.h"
#include "engine/record.h"

/* `action` is the command's name. */
void keys_audit(struct admin_call *call, const char *message, const char *action,
                const struct store_id *id, const struct token *attempt);
