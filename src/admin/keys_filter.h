/* Which records `keys list` shows: those that meet every option given. */
#pragma once

#include "admin/call.h"
#include "admin/view.h"

/* What was not asked for is zero. */
struct keys_filter {
    struct slice state, request_id;
    int lowest_status, highest_status;
    int64_t since_ms; /* since 1970 */
    const struct token *attempt;
    struct router *paths;
};

/* The filter borrows from the call. It needs freeing only after success. */
bool keys_filter_init(struct keys_filter *filter, struct admin_call *call, struct error *error);
void keys_filter_free(struct keys_filter *filter);

bool keys_filter_matches(const struct keys_filter *filter, const struct view *view,
                         struct arena *arena);
