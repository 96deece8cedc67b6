/* The answers that the proxy gives in the upstream's place. */
#pragma once

#include "proxy/exchange.h"

enum refusal {
    REFUSAL_IN_PROGRESS,
    REFUSAL_REQUEST_MISMATCH,
    REFUSAL_CALLER_MISMATCH,
    REFUSAL_KEY_MISSING,
    REFUSAL_KEY_INVALID,
    REFUSAL_TOO_LARGE,
    REFUSAL_UNREACHABLE,
    REFUSAL_CUT_OFF,
    REFUSAL_TIMEOUT,
    REFUSAL_STILL_UNKNOWN,
    REFUSAL_UNSETTLED,
    REFUSAL_AUTH_UNAVAILABLE,
    REFUSAL_NOT_STORED,
    REFUSAL_NO_MEMORY,
    REFUSAL_NO_CONNECTION,
    REFUSAL_STORE_DOWN,
    REFUSAL_UNREADABLE,
    REFUSAL_SECRET_MISSING,
    REFUSAL_UNGUARDED_CUT_OFF,
    REFUSAL_UNGUARDED_TIMEOUT
};

/* Answers, and leaves the exchange running. Only a guarded request's outcome changes. */
void refusal_send(struct exchange *exchange, enum refusal refusal);

/* The rest answer, and end the exchange. */
void refuse(struct exchange *exchange, enum refusal refusal);

/* For the two about the key: `cause` finishes the detail's last sentence. */
void refuse_with(struct exchange *exchange, enum refusal refusal, const char *cause);

void refuse_caller(struct exchange *exchange, const struct caller_differences *differences);
