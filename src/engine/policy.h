/* A route's [idempotency] settings, less those that identity/ owns. */
#pragma once

#include "base/slice.h"

enum {
    STATUS_LIMIT = 600
};

/* `429`, `4xx` or `503+Retry-After`. */
struct status_rule {
    int first, last;
    struct slice header; /* that the answer must have; empty for none */
};

struct status_list {
    struct status_rule *rules;
    size_t count;
    bool has_self_redirect;
};

struct method_rule {
    struct slice name; /* in upper case */
    bool is_optional;  /* `required` does not apply */
};

struct method_list {
    struct method_rule *rules;
    size_t count;
};

struct policy {
    bool enabled;
    bool observes; /* `mode` */
    bool required;
    bool status_headers;
    bool pass_on_store_error;
    bool can_settle; /* `settle_url` is set */
    struct method_list methods;
    int64_t ttl_ms, processing_ttl_ms, lease_ms, wait_ms;
    struct status_list release_statuses, unknown_statuses;
    struct slices replay_headers; /* patterns: `all` is the one pattern "*", `none` is no pattern */
    int64_t max_request_body, max_stored_response;
    struct slices cors_origins;
    struct slice docs_link; /* `docs_url` as the value of a Link header; empty when off */
};

/* The last rule for the method, or null if it is not guarded. */
static inline const struct method_rule *policy_method(const struct policy *policy,
                                                      struct slice method)
{
    /* Some servers take `post` for POST, so the guard does too. */
    for (size_t i = policy->methods.count; policy->enabled && i > 0; i--)
        if (slice_equal_nocase(policy->methods.rules[i - 1].name, method))
            return &policy->methods.rules[i - 1];
    return nullptr;
}

static inline bool policy_requires_key(const struct policy *policy, struct slice method)
{
    const struct method_rule *rule = policy->required ? policy_method(policy, method) : nullptr;
    return rule && !rule->is_optional;
}
