/* The steps of config_load(), in order. Each parses its sections, adds the defaults that depend on
 * other settings, and checks the settings against each other. */
#pragma once

#include "config/config.h"
#include "config/value.h"

bool load_server(struct config *config, struct error *error);
bool load_upstreams(struct config *config, struct error *error);
bool load_routes(struct config *config, struct error *error);
bool load_questions(struct config *config, struct error *error);

/* Fails if one of `targets` is where the proxy itself listens. */
bool load_check_no_loop(const struct config *config, const struct setting *url,
                        const struct endpoints *targets, struct error *error);

/* `state` is the directory for default paths; null if there is none. */
bool load_store(struct config *config, const char *state, struct error *error);
bool load_admin(struct config *config, const char *state, struct error *error);

/* For load_store(), once [store] is parsed and the routes have their secrets. */
bool load_previous_store(struct config *config, struct error *error);
bool load_previous_scopes(struct config *config, struct error *error);

static inline bool url_is(const struct store_settings *store, const char *pattern)
{
    return slice_matches(slice_of(store->url), slice_of(pattern));
}

static inline bool url_is_embedded(const struct store_settings *store)
{
    return url_is(store, "sqlite:*") || url_is(store, "memory:*");
}

/* How many host patterns a route has, and each of them. Any host is one empty pattern. */
static inline size_t route_host_count(const struct route *route)
{
    return route->hosts.count ? route->hosts.count : 1;
}

static inline struct slice route_host(const struct route *route, size_t index)
{
    return route->hosts.count ? route->hosts.items[index] : SLICE("");
}

/* The route's own setting, or else the one that it inherits; null if there is neither. */
const struct setting *route_setting(const struct config *config, const struct route *route,
                                    const char *name);
