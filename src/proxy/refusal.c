#include "proxy/refusal.h"

#include "proxy/reply.h"

static const struct {
    enum outcome outcome;
    struct problem problem;
} refusals[] = {
    [REFUSAL_IN_PROGRESS] = {OUTCOME_CONFLICT,
                             {409, "in_progress", "The first request is still running",
                              "A request with this key is still running. Retry with the same key "
                              "to get its answer; the setting wait holds such retries instead.",
                              RETRY_SOON}},
    [REFUSAL_REQUEST_MISMATCH] = {OUTCOME_MISMATCH,
                                  {422, "request_mismatch", "The key belongs to another request",
                                   "This key was used for a request that differs, by the setting "
                                   "fingerprint. Retry with the original request, or use a new key "
                                   "for a new one.",
                                   RETRY_NEVER}},
    [REFUSAL_CALLER_MISMATCH] = {OUTCOME_MISMATCH,
                                 {422, "caller_mismatch", "The key belongs to another caller",
                                  "This key was used with other credentials, by the setting "
                                  "caller. The first request may have run: retry with the same key "
                                  "and the original credentials, or check before you use a new "
                                  "key.",
                                  RETRY_NEVER}},
    [REFUSAL_KEY_MISSING] = {OUTCOME_REJECTED,
                             {400, "key_missing", "An idempotency key is required",
                              "Nothing ran. The setting required is on, so send the request again "
                              "with a key",
                              RETRY_NEVER}},
    [REFUSAL_KEY_INVALID] = {OUTCOME_REJECTED,
                             {400, "key_invalid", "The idempotency key is malformed",
                              "Nothing ran. Do not retry with this key; see the settings key and "
                              "max_key_length",
                              RETRY_NEVER}},
    [REFUSAL_TOO_LARGE] = {OUTCOME_REJECTED,
                           {413, "request_too_large", "The request's body is too large",
                            "The body exceeds max_request_body. Nothing ran, and the key is free "
                            "for a smaller request.",
                            RETRY_NEVER}},
    [REFUSAL_UNREACHABLE] = {OUTCOME_RELEASED,
                             {502, "upstream_unreachable", "The service cannot be reached",
                              "Nothing was sent to the upstream's url, so nothing ran. It is safe "
                              "to retry with the same key.",
                              RETRY_SAFE}},
    [REFUSAL_CUT_OFF] = {OUTCOME_UNKNOWN,
                         {502, "outcome_unknown", "The outcome is unknown",
                          "The request was sent but no whole answer came, so it may have run. Do "
                          "not send it under a new key. This key stays blocked for processing_ttl, "
                          "or until an operator settles it.",
                          RETRY_NEVER}},
    [REFUSAL_TIMEOUT] = {OUTCOME_UNKNOWN,
                         {504, "upstream_timeout", "The service has not answered yet",
                          "No answer came within the upstream's timeout, and the request may still "
                          "be running. Retry with the same key: an answer within late_timeout is "
                          "kept for you.",
                          RETRY_SAFE}},
    [REFUSAL_STILL_UNKNOWN] = {OUTCOME_UNKNOWN,
                               {502, "outcome_unknown", "The outcome is unknown",
                                "The first request with this key may or may not have run. Do not "
                                "send it under a new key. This key stays blocked for "
                                "processing_ttl, or until an operator settles it.",
                                RETRY_NEVER}},
    [REFUSAL_UNSETTLED] =
        {OUTCOME_UNKNOWN,
         {502, "outcome_unknown", "The outcome is not known yet",
          "The request may or may not have run. Retry with the same key, and "
          "never with a new one: the service is then asked what happened (see settle_url).",
          RETRY_SOON}},
    [REFUSAL_AUTH_UNAVAILABLE] = {OUTCOME_REJECTED,
                                  {503, "auth_unavailable", "The caller cannot be identified",
                                   "The service did not say, by auth_url, who is calling, so this "
                                   "request was not passed on. Retry with the same key.",
                                   RETRY_SOON}},
    [REFUSAL_NOT_STORED] =
        {OUTCOME_NOT_STORED,
         {410, "response_not_stored", "The answer was not kept",
          "The request ran, but its answer exceeded max_stored_response or the "
          "room for it, the store refused or lost it, or an operator erased it. Do not "
          "retry: the same key gets this again, and a new key runs it again.",
          RETRY_NEVER}},
    [REFUSAL_NO_MEMORY] = {OUTCOME_REJECTED,
                           {503, "overloaded", "The proxy is overloaded",
                            "There is no room within max_buffered, so this request was not passed "
                            "on. Retry with the same key.",
                            RETRY_SOON}},
    [REFUSAL_NO_CONNECTION] = {OUTCOME_REJECTED,
                               {503, "overloaded", "The service is busy",
                                "None of the upstream's max_connections came free within "
                                "connect_timeout. Nothing ran; retry with the same key.",
                                RETRY_SOON}},
    [REFUSAL_STORE_DOWN] = {OUTCOME_STORE_ERROR,
                            {503, "store_unavailable", "The record store is unavailable",
                             "The store is down, slow or full, so this request was not passed on "
                             "(see on_store_error). Retry with the same key.",
                             RETRY_SOON}},
    [REFUSAL_UNREADABLE] = {OUTCOME_STORE_ERROR,
                            {503, "store_unavailable", "The key's record cannot be read",
                             "The record under the store's prefix is damaged, or from a newer "
                             "release. The first request may have run: retry with the same key "
                             "only.",
                             RETRY_SOON}},
    [REFUSAL_SECRET_MISSING] =
        {OUTCOME_STORE_ERROR,
         {503, "store_unavailable", "The key's record cannot be read",
          "The record is sealed under a secret that is not in this proxy's "
          "secret_file. The first request may have run: retry with the same key "
          "only.",
          RETRY_SOON}},
    [REFUSAL_UNGUARDED_CUT_OFF] = {OUTCOME_PASSED,
                                   {502, "outcome_unknown", "The outcome is unknown",
                                    "The request was sent but no valid answer came, so it may have "
                                    "run. It was not guarded: a retry would run it again.",
                                    RETRY_NEVER}},
    [REFUSAL_UNGUARDED_TIMEOUT] = {OUTCOME_PASSED,
                                   {504, "upstream_timeout", "The service did not answer",
                                    "No answer came within the upstream's timeout, so it may have "
                                    "run. It was not guarded: a retry would run it again.",
                                    RETRY_NEVER}},
};

static bool concerns_record(enum refusal refusal)
{
    enum outcome outcome = refusals[refusal].outcome;
    return outcome == OUTCOME_CONFLICT || outcome == OUTCOME_MISMATCH ||
           outcome == OUTCOME_UNKNOWN || outcome == OUTCOME_NOT_STORED ||
           refusal == REFUSAL_UNREADABLE || refusal == REFUSAL_SECRET_MISSING;
}

static void send_problem(struct exchange *exchange, enum refusal refusal,
                         const struct problem *problem)
{
    if (exchange->mode == MODE_GUARD)
        exchange->report.outcome = refusals[refusal].outcome;
    reply_problem(exchange, problem, exchange->mode == MODE_GUARD && concerns_record(refusal));
}

void refusal_send(struct exchange *exchange, enum refusal refusal)
{
    send_problem(exchange, refusal, &refusals[refusal].problem);
}

void refuse(struct exchange *exchange, enum refusal refusal)
{
    refusal_send(exchange, refusal);
    exchange_end(exchange);
}

static void refuse_in_detail(struct exchange *exchange, enum refusal refusal, struct buffer *detail)
{
    struct problem problem = refusals[refusal].problem;
    problem.detail = arena_take(&exchange->arena, detail).data;
    send_problem(exchange, refusal, &problem);
    exchange_end(exchange);
}

void refuse_with(struct exchange *exchange, enum refusal refusal, const char *cause)
{
    struct buffer detail = {};
    buffer_printf(&detail, "%s: %s.", refusals[refusal].problem.detail, cause);
    refuse_in_detail(exchange, refusal, &detail);
}

void refuse_caller(struct exchange *exchange, const struct caller_differences *differences)
{
    struct buffer detail = {};
    buffer_add(&detail, slice_of(refusals[REFUSAL_CALLER_MISMATCH].problem.detail));
    if (differences->count)
        buffer_printf(&detail, " What differs: %s.", differences->names.data);
    if (differences->lacks_some)
        buffer_add(&detail, SLICE(" The first request had a header, cookie or other value that "
                                  "this one lacks."));
    refuse_in_detail(exchange, REFUSAL_CALLER_MISMATCH, &detail);
}
