/* The step that asks `settle_url` whether a doubtful attempt took effect, applies the verdict, and
 * then claims again. So the retry gets whatever the record says by then. */
#pragma once

#include "engine/decide.h"

struct exchange;

struct settle {
    bool has_asked;
    struct token attempt; /* the doubtful one */
    struct sha256 caller_key;
    struct amendment *amendment; /* while a verdict is being applied */
};

/* False if this retry is not the one to ask. `finding` is borrowed for the call. */
bool settle_begin(struct exchange *exchange, const struct finding *finding);
void settle_give_up(struct exchange *exchange);
