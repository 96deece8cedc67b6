/* [server] and [admin]: where the daemon listens. */
#include "config/load.h"

#include "net/tls.h"

#include <zlib.h>

/* The setting whose file `message` names; of two, the one with the longer path. */
static const struct setting *find_unusable_file(const struct section *server, const char *message)
{
    static const char *const names[] = {"tls_cert", "tls_key", "tls_client_ca"};
    const char *found = names[0];
    for (size_t i = 0, longest = 0; i < COUNT_OF(names); i++) {
        const char *path = section_text(server, names[i]);
        if (path && strlen(path) > longest && strstr(message, path)) {
            found = names[i];
            longest = strlen(path);
        }
    }
    return section_setting(server, found);
}

static bool load_tls(struct config *config, const struct section *server, struct error *error)
{
    const char *cert = section_text(server, "tls_cert"), *key = section_text(server, "tls_key"),
               *client_ca = section_text(server, "tls_client_ca");
    const char *wanted_by = cert                       ? "tls_cert"
                            : key                      ? "tls_key"
                            : client_ca                ? "tls_client_ca"
                            : config->tls_listen.count ? "tls_listen"
                                                       : nullptr;
    if (!wanted_by || config->document->socket_only)
        return true;
    const struct setting *setting = section_setting(server, wanted_by);
    if (!cert || !key)
        return setting_fail(setting, error, "needs %s too",
                            cert  ? "tls_key"
                            : key ? "tls_cert"
                                  : "tls_cert and tls_key");
    if (config->document->settings_only)
        return true;
    config->front.tls = tls_server_context(cert, key, client_ca, error);
    return config->front.tls ||
           setting_fail(find_unusable_file(server, error->text), error, "%s", error->text);
}

/* Fails if an address in `added` is in `taken` too, which may be the same list. */
static bool check_free(const struct setting *setting, const struct endpoints *added,
                       const struct endpoints *taken, struct error *error)
{
    for (size_t i = 0; i < added->count; i++) {
        const struct endpoint *endpoint = &added->items[i];
        for (size_t j = 0; j < (added == taken ? i : taken->count); j++)
            if (endpoint_equal(endpoint, &taken->items[j]))
                return setting_fail(setting, error, "%s is listened on twice",
                                    endpoint_format(endpoint).text);
    }
    return true;
}

bool load_server(struct config *config, struct error *error)
{
    struct section *server = config->document->unnamed[SECTION_SERVER];
    if (!value_parse_section(config->document, server, config, error))
        return false;

    const struct setting *plain = section_setting(server, "listen"),
                         *tls = section_setting(server, "tls_listen");
    if (!config->listen.count && !config->tls_listen.count)
        return setting_fail(plain, error, "is off, and there is no tls_listen");
    if (config->front.proxy_protocol && !config->trusted_proxies.count &&
        !config->document->socket_only)
        return setting_fail(section_setting(server, "proxy_protocol"), error,
                            "needs trusted_proxies, with the load balancers' addresses");
    config->front.balancers = config->trusted_proxies;
    return check_free(plain, &config->listen, &config->listen, error) &&
           check_free(tls, &config->tls_listen, &config->tls_listen, error) &&
           check_free(tls, &config->tls_listen, &config->listen, error) &&
           load_tls(config, server, error);
}

static const char *default_socket(struct config *config, const char *state)
{
    const struct endpoint *first =
        (config->listen.count ? config->listen : config->tls_listen).items;
    if (!first->is_unix)
        return document_printf(config->document, "%s/%s-%u.sock", state, first->name, first->port);
    /* The path itself would not fit into another socket's name. */
    return document_printf(config->document, "%s/unix-%08lx.sock", state,
                           crc32_z(0, (const uint8_t *)first->name, strlen(first->name)));
}

static void derive_socket(struct config *config, struct section *admin, const char *state)
{
    struct document *document = config->document;
    struct error cause = {"there is no state directory"};
    if (state &&
        value_derive(document, admin, "socket", default_socket(config, state), config, &cause)) {
        config->admin_socket_is_default = true;
        config->state_directory = state;
        return;
    }
    document_warn(document, admin->place, "`idemproxy keys` needs [admin] socket to be set (%s)",
                  cause.text);
    config->admin_socket = nullptr;
    value_derive(document, admin, "socket", "off", config, &cause);
}

bool load_admin(struct config *config, const char *state, struct error *error)
{
    struct section *admin = config->document->unnamed[SECTION_ADMIN];
    if (!value_parse_section(config->document, admin, config, error))
        return false;
    if (!section_text(admin, "socket"))
        derive_socket(config, admin, state);

    const struct setting *listen = section_setting(admin, "listen");
    return check_free(listen, &config->admin_listen, &config->admin_listen, error) &&
           check_free(listen, &config->admin_listen, &config->listen, error) &&
           check_free(listen, &config->admin_listen, &config->tls_listen, error);
}
