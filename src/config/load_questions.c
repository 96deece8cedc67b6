/* Where each route's `auth_url` and `settle_url` lead, and what goes with them. */
#include "config/load.h"

#include "identity/selector.h"
#include "net/tls.h"

enum {
    OBSERVING_CONNECTIONS = 32
};

static bool check_user(const struct config *config, struct route *route, struct error *error)
{
    struct identity_rules *rules = &route->identity;
    rules->has_user = route->auth_url.target.size;
    if (rules->has_user && !rules->auth_user.count)
        return setting_fail(route_setting(config, route, "auth_url"), error,
                            "needs auth_user, which says where its answer names the user, as in "
                            "json:/id");
    const char *name = selectors_have(&rules->scope, SELECTOR_USER)            ? "scope"
                       : selectors_have(&rules->previous_scope, SELECTOR_USER) ? "previous_scope"
                       : selectors_have(&rules->caller, SELECTOR_USER)         ? "caller"
                       : selectors_have(&rules->fingerprint, SELECTOR_USER)    ? "fingerprint"
                                                                               : nullptr;
    return rules->has_user || !name || !route->policy.enabled ||
           setting_fail(route_setting(config, route, name), error,
                        "user needs auth_url, which the route %s lacks", route->name);
}

/* With the defaults of an [upstream] section. */
static bool add_upstream(struct config *config, const struct setting *setting,
                         struct endpoint *endpoint, struct error *error)
{
    struct upstream_settings *upstream = &config->upstreams[config->upstream_count++];
    struct section defaults = {
        .kind = SECTION_UPSTREAM, .name = "", .place = setting->origin.place};
    if (!value_parse_section(config->document, &defaults, upstream, error))
        return false;
    upstream->name = document_printf(config->document, "at %s", endpoint_format(endpoint).text);
    upstream->endpoints = (struct endpoints){endpoint, 1};
    if (config->document->settings_only)
        return true;
    return load_check_no_loop(config, setting, &upstream->endpoints, error) &&
           (!endpoint->tls || (upstream->tls = tls_client_context(nullptr, error)) ||
            setting_fail(setting, error, "%s", error->text));
}

/* A URL at the address of an [upstream] gets that section's ca_file and limits. */
static bool find_upstream(struct config *config, struct route *route, const char *name,
                          struct question_url *url, struct error *error)
{
    url->upstream = route->upstream;
    if (!url->endpoint)
        return true;
    for (url->upstream = 0; url->upstream < config->upstream_count; url->upstream++) {
        const struct endpoints *endpoints = &config->upstreams[url->upstream].endpoints;
        if (endpoints->count == 1 && endpoint_equal(endpoints->items, url->endpoint) &&
            endpoints->items->tls == url->endpoint->tls)
            return true;
    }
    return add_upstream(config, route_setting(config, route, name), url->endpoint, error);
}

/* Observe mode asks through connections of its own, and so takes none that a request needs. */
static void set_apart(struct config *config, struct question_url *url)
{
    struct upstream_settings own = config->upstreams[url->upstream];
    own.name = document_printf(config->document, "%s (observing)", own.name);
    own.health_path = nullptr;
    if (!own.max_connections || own.max_connections > OBSERVING_CONNECTIONS)
        own.max_connections = OBSERVING_CONNECTIONS;
    for (url->upstream = 0; url->upstream < config->upstream_count; url->upstream++)
        if (strcmp(config->upstreams[url->upstream].name, own.name) == 0)
            return;
    if (own.tls)
        SSL_CTX_up_ref(own.tls);
    config->upstreams[config->upstream_count++] = own;
}

bool load_questions(struct config *config, struct error *error)
{
    size_t declared = config->upstream_count * sizeof *config->upstreams;
    size_t room = declared + 3 * config->route_count * sizeof *config->upstreams;
    config->upstreams = memcpy(arena_zeroed(&config->arena, room), config->upstreams, declared);

    for (struct route *route = config->routes; route < config->routes + config->route_count;
         route++) {
        route->policy.can_settle = route->settle_url.target.size && !route->policy.observes;
        if (!check_user(config, route, error) ||
            !find_upstream(config, route, "auth_url", &route->auth_url, error) ||
            !find_upstream(config, route, "settle_url", &route->settle_url, error))
            return false;
        if (route->policy.observes && route->identity.has_user)
            set_apart(config, &route->auth_url);
    }
    return true;
}
