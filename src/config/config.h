/* A loaded configuration: immutable, counted, and shared by all threads. */
#pragma once

#include "base/log.h"
#include "engine/policy.h"
#include "front/front.h"
#include "identity/identity.h"
#include "store/store.h"
#include "upstream/settings.h"

struct route {
    const char *name; /* "default" when no [route] matches */
    size_t index;     /* in config->routes */
    struct identity_rules identity;
    struct policy policy;
    size_t upstream;    /* index in config->upstreams */
    int64_t timeout_ms; /* its own, or else its upstream's */
};

enum access_log {
    ACCESS_LOG_OFF,
    ACCESS_LOG_GUARDED,
    ACCESS_LOG_ALL
};

struct config {
    struct front_settings front;
    struct cidrs trusted_proxies;
    struct store_settings store;
    enum access_log access_log;

    struct upstream_settings *upstreams;
    size_t upstream_count;
    struct route *routes; /* in the file's order, then the default */
    size_t route_count;
};

/* Any thread may call these two. The last release frees the configuration. */
struct config *config_retain(struct config *config);
void config_release(struct config *config);

/* The first route that matches; never NULL. `host_name` may be in any case. */
const struct route *config_route(const struct config *config, struct slice host_name,
                                 struct slice normal_path);
