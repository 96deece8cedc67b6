/* Which of the names that clients chose may be offered to an operator for a setting. Each function
 * takes a selector as the log shows it, such as header:x-attempt. */
#pragma once

#include "base/slice.h"

enum {
    LONGEST_SHOWN_NAME = 64 /* the log cuts longer ones */
};

/* The line gets pasted, so the name must be whole and hold no wildcard, list or comment. */
bool suggestion_is_plain(struct slice selector);

/* A header or cookie with a credential, an account or a proof, by its name. */
bool suggestion_looks_like_credential(struct slice selector);

/* Whether it may be offered for `caller_ignore`. */
bool suggestion_may_ignore(struct slice selector);
