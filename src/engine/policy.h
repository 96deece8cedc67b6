/* A route's [idempotency] settings, less those that identity/ owns. */
#pragma once

#include "base/slice.h"

enum {
    STATUS_LIMIT = 600
};

struct status_set {
    uint8_t bits[STATUS_LIMIT / 8];
};

static inline void status_set_add(struct status_set *set, int status)
{
    set->bits[status / 8] |= (uint8_t)(1U << status % 8);
}

static inline bool status_set_has(const struct status_set *set, int status)
{
    return status < STATUS_LIMIT && (set->bits[status / 8] >> status % 8 & 1);
}

struct policy {
    bool enabled;
    bool required;
    bool status_headers;
    bool pass_on_store_error;
    struct slices methods; /* in upper case */
    int64_t ttl_ms, processing_ttl_ms, lease_ms, wait_ms;
    struct status_set release_statuses, unknown_statuses;
    struct slices replay_headers; /* patterns: `all` is the one pattern "*", `none` is no pattern */
    int64_t max_request_body, max_stored_response;
    struct slices cors_origins;
};
