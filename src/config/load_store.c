/* [store]. */
#include "config/load.h"

#include "config/input.h"

/* Leaves the URL in `url`, wherever it came from, and `url_file` empty unless that is where. */
static bool resolve_url(struct config *config, struct section *store, const char *state,
                        struct error *error)
{
    struct document *document = config->document;
    const struct setting *file = section_setting(store, "url_file");
    if (file && file->secret) {
        struct setting *url = document_set(document, store, option_find(store->kind, SLICE("url")),
                                           input_unquote(slice_of(file->secret)), file->origin);
        if (!*url->text)
            return setting_fail(file, error, "%s: is empty", file->text);
        return value_parse(document, url, config, error);
    }
    if (config->store.url || document->settings_only)
        return true;
    if (!state)
        return error_set(error,
                         "%s: there is no directory for the records; set [store] url, or "
                         "STATE_DIRECTORY",
                         store->place);
    config->state_directory = state;
    return value_derive(document, store, "url",
                        document_printf(document, "sqlite:%s/records.db", state), config, error);
}

/* The one with the higher precedence silences the other. */
static bool choose_url_or_file(struct section *store, struct error *error)
{
    struct setting *url = section_setting(store, "url"), *file = section_setting(store, "url_file");
    bool has_url = url && *url->text, has_file = file && *file->text;
    if ((url || file) && !has_url && !has_file)
        return setting_fail(url ? url : file, error,
                            "is empty; leave it out to use the embedded store");
    if (!has_url || !has_file)
        return true;
    if (url->origin.source == file->origin.source)
        return setting_fail(file, error, "url is set too, at %s; keep one", url->origin.place);
    (url->origin.source < file->origin.source ? url : file)->text = "";
    return true;
}

/* Most likely the URL was forgotten, and each instance would keep records of its own. */
static bool check_no_login(const struct config *config, const struct section *store,
                           struct error *error)
{
    const struct {
        const char *name, *value;
    } logins[] = {
        {"password_file", config->store.password},
        {"sentinel_user", config->store.sentinel_user},
        {"sentinel_password_file", config->store.sentinel_password},
        {"ca_file", config->store.ca_file},
    };
    if (!url_is_embedded(&config->store))
        return true;
    for (size_t i = 0; i < COUNT_OF(logins); i++)
        if (logins[i].value)
            return setting_fail(section_setting(store, logins[i].name), error,
                                "the embedded store has no use for it; set url to the server's");
    return true;
}

/* A limit or a guarantee that this kind of store would silently not keep. */
static bool check_kind(const struct config *config, const struct section *store,
                       struct error *error)
{
    const struct setting *max_size = section_setting(store, "max_size");
    if (url_is(&config->store, "memory:*") && max_size && !config->store.max_size)
        return setting_fail(max_size, error, "the memory: store needs a limit");
    if (config->store.max_size &&
        (url_is(&config->store, "postgres*") || url_is(&config->store, "plugin:*")))
        return setting_fail(max_size, error,
                            "this store cannot keep to it; set a limit in the store itself");
    if (config->store.replicas > 0 && !url_is(&config->store, "redis*"))
        return setting_fail(section_setting(store, "replicas"), error,
                            "only a Redis store waits for replicas");
    return true;
}

/* Of settings that the store refuses: the one without which it takes them, or else the URL. */
static const char *find_rejected_setting(struct store_settings settings)
{
    const struct {
        const char *name, **field, *neutral;
    } candidates[] = {
        {"prefix", &settings.prefix, "p"},
        {"ca_file", &settings.ca_file, nullptr},
        {"password_file", &settings.password, nullptr},
        {"sentinel_user", &settings.sentinel_user, nullptr},
        {"sentinel_password_file", &settings.sentinel_password, nullptr},
    };
    for (size_t i = 0; i < COUNT_OF(candidates); i++) {
        struct error unused;
        const char *given = *candidates[i].field;
        *candidates[i].field = candidates[i].neutral;
        if (given && store_check(&settings, &unused))
            return candidates[i].name;
        *candidates[i].field = given;
    }
    return "url";
}

bool load_store(struct config *config, const char *state, struct error *error)
{
    struct section *store = config->document->unnamed[SECTION_STORE];
    if (!choose_url_or_file(store, error) ||
        !value_parse_section(config->document, store, config, error) ||
        !resolve_url(config, store, state, error))
        return false;
    for (size_t i = 0; i < config->route_count; i++)
        config->routes[i].identity.secrets = config->secrets;
    if (!load_previous_scopes(config, error))
        return false;
    config->store_label = section_text(store, "url");
    config->previous_store_label = section_text(store, "previous_url");
    if (config->document->settings_only)
        return true;

    if (!load_previous_store(config, error))
        return false;
    if (!store_check(&config->store, error))
        return error_set(error, "%s: %s",
                         section_setting(store, find_rejected_setting(config->store))->origin.place,
                         error->text);
    return check_no_login(config, store, error) && check_kind(config, store, error);
}
