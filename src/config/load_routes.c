/* [idempotency], which is the default route, and each [route NAME] on top of it. */
#include "config/load.h"

#include "base/budget.h"
#include "config/input.h"
#include "config/router.h"
#include "identity/selector.h"

const struct setting *route_setting(const struct config *config, const struct route *route,
                                    const char *name)
{
    const struct setting *own = section_setting(route->section, name);
    return own ? own : section_setting(config->document->unnamed[SECTION_IDEMPOTENCY], name);
}

/* Unless it is set somewhere, it follows the route's own ttl. */
static bool derive_processing_ttl(struct config *config, struct route *route, struct error *error)
{
    const struct setting *given = route_setting(config, route, "processing_ttl");
    const char *ttl = section_text(route->section, "ttl");
    if (!ttl || (given && given->origin.source != SOURCE_DEFAULT))
        return true;
    return value_derive(config->document, route->section, "processing_ttl", ttl, route, error);
}

/* A body that the budget can never admit would get 503, "try again", for ever. */
static bool fit_request_body(struct config *config, struct route *route, struct error *error)
{
    int64_t largest = (int64_t)budget_for_large_holds((size_t)config->max_buffered);
    if (route->policy.max_request_body <= largest)
        return true;
    const struct setting *setting = route_setting(config, route, "max_request_body");
    struct quantity_text limit = quantity_format(&type_size, largest);
    if (setting->origin.source == SOURCE_DEFAULT)
        return value_derive(config->document, route->section, "max_request_body", limit.text, route,
                            error);
    return setting_fail(setting, error,
                        "max_buffered = %s admits no body over %s; raise that, or lower this",
                        quantity_format(&type_size, config->max_buffered).text, limit.text);
}

/* Whether the certificate is all that could tell one caller from another. */
static bool rests_on_certificate(const struct selectors *caller)
{
    for (size_t i = 0; i < caller->count; i++)
        if (caller->items[i].kind != SELECTOR_TLS_CLIENT &&
            selector_distinguishes_callers(&caller->items[i]))
            return false;
    return selectors_have(caller, SELECTOR_TLS_CLIENT);
}

/* Without an authority no request has a certificate, and everybody would be the same client. */
static bool check_certificate_use(const struct config *config, const struct route *route,
                                  struct error *error)
{
    const struct identity_rules *rules = &route->identity;
    const char *name = selectors_have(&rules->key, SELECTOR_TLS_CLIENT)     ? "key"
                       : selectors_have(&rules->scope, SELECTOR_TLS_CLIENT) ? "scope"
                       : rests_on_certificate(&rules->caller)               ? "caller"
                                                                            : nullptr;
    if (!name || section_text(config->document->unnamed[SECTION_SERVER], "tls_client_ca"))
        return true;
    return setting_fail(route_setting(config, route, name), error,
                        "tls:client tells clients apart only with [server] tls_client_ca");
}

static void warn_if_ignore_has_no_effect(struct config *config, const struct route *route)
{
    if (section_text(route->section, "fingerprint_ignore") &&
        route->identity.fingerprint_ignore.count &&
        !selectors_have(&route->identity.fingerprint, SELECTOR_REQUEST))
        document_warn(config->document,
                      section_setting(route->section, "fingerprint_ignore")->origin.place,
                      "fingerprint_ignore has no effect here: it applies to `request`, which "
                      "fingerprint does not list");
}

static bool find_upstream(const struct config *config, struct route *route, struct error *error)
{
    const char *name = section_text(route->section, "upstream");
    if (!name)
        return true;
    struct nearest nearest = {.given = slice_of(name)};
    for (size_t i = 1; i < config->upstream_count; i++) {
        struct slice known = slice_of(config->upstreams[i].name);
        if (slice_equal_nocase(known, nearest.given)) {
            route->upstream = i;
            return true;
        }
    }

    const struct setting *setting = section_setting(route->section, "upstream");
    for (size_t i = 1; i < config->upstream_count; i++)
        nearest_offer(&nearest, slice_of(config->upstreams[i].name));
    if (!nearest_is_near(&nearest))
        return setting_fail(setting, error, "there is no [upstream %s]", name);
    return setting_fail(setting, error, "there is no [upstream %s]; did you mean \"%s\"?", name,
                        nearest.name.data);
}

/* `route` already holds what it inherits. */
static bool load_route(struct config *config, struct route *route, struct error *error)
{
    if (!value_parse_section(config->document, route->section, route, error) ||
        !derive_processing_ttl(config, route, error) || !fit_request_body(config, route, error) ||
        !check_certificate_use(config, route, error) || !find_upstream(config, route, error))
        return false;
    warn_if_ignore_has_no_effect(config, route);
    route->caller_survey = arena_zeroed(&config->arena, sizeof *route->caller_survey);
    if (!section_setting(route->section, "timeout"))
        route->timeout_ms = config->upstreams[route->upstream].timeout_ms;
    return true;
}

static bool is_shadowed(const struct config *config, const struct route *route, struct slice path)
{
    for (size_t i = 0; i < route_host_count(route); i++)
        if (!router_shadows(config->router, route_host(route, i), path, route->index))
            return false;
    return true;
}

static void add_to_router(struct config *config, const struct route *route)
{
    for (size_t i = 0; i < route->paths.count; i++) {
        struct slice path = route->paths.items[i];
        if (is_shadowed(config, route, path))
            document_warn(config->document, route->section->place,
                          "[route %s] is unreachable for %s: the earlier [route %s] matches first",
                          route->name, path.data,
                          config_route(config, route_host(route, 0), path)->name);
        for (size_t j = 0; j < route_host_count(route); j++)
            router_add(config->router, route_host(route, j), path, route->index);
    }
}

bool load_routes(struct config *config, struct error *error)
{
    size_t named = document_count_sections(config->document, SECTION_ROUTE);
    config->route_count = named + 1;
    config->routes = arena_alloc(&config->arena, config->route_count * sizeof *config->routes);

    struct route *fallback = &config->routes[named];
    *fallback = (struct route){.name = "default",
                               .index = named,
                               .section = config->document->unnamed[SECTION_IDEMPOTENCY]};
    if (!load_route(config, fallback, error))
        return false;

    size_t index = 0;
    LIST_EACH(link, &config->document->sections) {
        struct section *section = SECTION_OF(link);
        if (section->kind != SECTION_ROUTE)
            continue;
        struct route *route = &config->routes[index];
        *route = *fallback;
        route->name = section->name;
        route->index = index++;
        route->section = section;
        if (!load_route(config, route, error))
            return false;
        if (!route->paths.count)
            return error_set(error, "%s: [route %s] needs a path; /** matches every one",
                             section->place, section->name);
        add_to_router(config, route);
    }
    return true;
}
