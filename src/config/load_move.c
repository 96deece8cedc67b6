/* What was in force before: `previous_url` with its settings, and each route's `previous_scope`. */
#include "config/load.h"

#include <errno.h>
#include <unistd.h>

/* During a move [store] serves two stores, so each takes only the settings that its kind has a use
 * for. */
static void drop_unused_settings(struct store_settings *store)
{
    if (!url_is(store, "redis*+sentinel:*"))
        store->sentinel_user = store->sentinel_password = nullptr;
    if (!url_is(store, "redis*"))
        store->replicas = STORE_REPLICAS_AUTO;
    if (!url_is(store, "redis*") && !url_is_embedded(store))
        store->max_size = 0;
    if (url_is_embedded(store) || url_is(store, "redis:*") || url_is(store, "redis+*"))
        store->ca_file = nullptr;
}

/* A new, empty store in place of the previous one would let every retry run again. */
static bool check_previous_store(const struct config *config, const struct setting *setting,
                                 struct error *error)
{
    const struct store_settings *current = &config->store, *previous = &config->previous_store;
    if (strcmp(previous->url, current->url) == 0 &&
        (url_is_embedded(previous) || strcmp(previous->prefix, current->prefix) == 0))
        return setting_fail(setting, error, "names the store that is in use; remove it");
    if (url_is(previous, "memory:*"))
        return setting_fail(setting, error, "the memory: store does not outlast a restart");
    if (url_is(previous, "sqlite:*") && access(previous->url + strlen("sqlite:"), F_OK) != 0)
        return setting_fail(setting, error, "%s: %s", previous->url, strerror(errno));
    return store_check(previous, error) || setting_fail(setting, error, "%s", error->text);
}

bool load_previous_store(struct config *config, struct error *error)
{
    const struct section *section = config->document->unnamed[SECTION_STORE];
    struct store_settings given = config->previous_store, *previous = &config->previous_store;
    if (!given.url && !given.prefix)
        return !given.password || setting_fail(section_setting(section, "previous_password_file"),
                                               error, "needs previous_url");
    *previous = config->store;
    previous->is_previous = true;
    previous->create_schema = false; /* see check_previous_store() */
    if (given.url)
        previous->url = given.url;
    if (given.url || given.password)
        previous->password = given.password;
    if (given.prefix)
        previous->prefix = given.prefix;
    drop_unused_settings(previous);
    drop_unused_settings(&config->store);
    return check_previous_store(
        config, section_setting(section, given.url ? "previous_url" : "previous_prefix"), error);
}

/* Nothing tells whether that was the route's scope too. If it was not, it could be wider, and give
 * one tenant the answer of another. */
static bool check_not_inherited(const struct route *route, struct error *error)
{
    const struct setting *scope = section_setting(route->section, "scope");
    return !route->policy.enabled || !scope || section_setting(route->section, "previous_scope") ||
           setting_fail(scope, error,
                        "a route with its own scope cannot inherit previous_scope; give it the "
                        "scope that it had before, even if that is the same");
}

bool load_previous_scopes(struct config *config, struct error *error)
{
    for (struct route *route = config->routes; route < config->routes + config->route_count;
         route++) {
        const struct selectors *scope = &route->identity.previous_scope;
        if (!scope->text || strcmp(scope->text, "none") == 0)
            continue;
        if (!check_not_inherited(route, error))
            return false;
        struct identity_rules *rules = arena_alloc(&config->arena, sizeof *rules);
        *rules = route->identity;
        rules->scope = *scope;
        route->previous_identity = rules;
    }
    return true;
}
