/* [upstream] and [upstream NAME]. */
#include "config/load.h"

#include "net/tls.h"

static bool uses_tls(const struct endpoints *endpoints)
{
    for (size_t i = 0; i < endpoints->count; i++)
        if (endpoints->items[i].tls)
            return true;
    return false;
}

/* Requests would go round until the connections ran out. */
static bool check_no_loop(const struct config *config, const struct setting *url,
                          const struct endpoints *endpoints, struct error *error)
{
    for (size_t i = 0; i < endpoints->count; i++)
        for (size_t j = 0; j < config->listen.count; j++)
            if (endpoint_equal(&endpoints->items[i], &config->listen.items[j]))
                return setting_fail(url, error,
                                    "%s is where the proxy itself listens; change listen",
                                    endpoint_format(&endpoints->items[i]).text);
    return true;
}

static bool load_upstream(struct config *config, struct section *section,
                          struct upstream_settings *upstream, struct error *error)
{
    upstream->name = section->name;
    if (!value_parse_section(config->document, section, upstream, error))
        return false;
    if (config->document->settings_only)
        return true;

    if (!upstream->endpoints.count && *section->name)
        return error_set(error, "%s: [upstream %s] needs a url", section->place, section->name);
    if (!upstream->endpoints.count)
        return error_set(error,
                         "%s: there is no upstream; give --upstream URL, or set url in "
                         "[upstream]",
                         section->place);
    const struct setting *url = section_setting(section, "url");
    if (!check_no_loop(config, url, &upstream->endpoints, error))
        return false;
    if (!uses_tls(&upstream->endpoints))
        return true;

    const char *ca_file = section_text(section, "ca_file");
    upstream->tls = tls_client_context(ca_file, error);
    return upstream->tls || setting_fail(ca_file ? section_setting(section, "ca_file") : url, error,
                                         "%s", error->text);
}

bool load_upstreams(struct config *config, struct error *error)
{
    size_t count = document_count_sections(config->document, SECTION_UPSTREAM);
    config->upstreams = arena_zeroed(&config->arena, count * sizeof *config->upstreams);
    LIST_EACH(link, &config->document->sections) {
        struct section *section = SECTION_OF(link);
        if (section->kind == SECTION_UPSTREAM &&
            !load_upstream(config, section, &config->upstreams[config->upstream_count++], error))
            return false;
    }
    return true;
}
