/* [upstream] and [upstream NAME]. */
#include "config/load.h"

#include "net/tls.h"

#include <strings.h>

static bool uses_tls(const struct endpoints *endpoints)
{
    for (size_t i = 0; i < endpoints->count; i++)
        if (endpoints->items[i].tls)
            return true;
    return false;
}

static bool reaches(const struct endpoint *target, const struct endpoint *listener)
{
    /* A name for this machine, and another address on which a listener gets what is sent to it. */
    static const char *const aliases[][2] = {
        {"localhost", "127.0.0.1"},
        {"localhost", "0.0.0.0"},
        {"localhost", "::1"},
        {"localhost", "::"},
        {"127.0.0.1", "0.0.0.0"},
        {"127.0.0.1", "localhost"},
        {"::1", "::"},
    };
    for (size_t i = 0; target->port == listener->port && i < COUNT_OF(aliases); i++)
        if (strcasecmp(target->name, aliases[i][0]) == 0 &&
            strcasecmp(listener->name, aliases[i][1]) == 0)
            return true;
    return endpoint_equal(target, listener);
}

/* Requests would go round until the connections ran out. */
static bool check_no_loop(const struct setting *url, const struct endpoints *targets,
                          const struct endpoints *listeners, struct error *error)
{
    for (size_t i = 0; i < targets->count; i++)
        for (size_t j = 0; j < listeners->count; j++)
            if (reaches(&targets->items[i], &listeners->items[j]))
                return setting_fail(url, error,
                                    "%s is where the proxy itself listens; change listen",
                                    endpoint_format(&targets->items[i]).text);
    return true;
}

bool load_check_no_loop(const struct config *config, const struct setting *url,
                        const struct endpoints *targets, struct error *error)
{
    return check_no_loop(url, targets, &config->listen, error) &&
           check_no_loop(url, targets, &config->tls_listen, error);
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
    if (!load_check_no_loop(config, url, &upstream->endpoints, error))
        return false;

    const char *ca_file = section_text(section, "ca_file");
    if (!uses_tls(&upstream->endpoints)) {
        if (ca_file)
            document_warn(config->document, section_setting(section, "ca_file")->origin.place,
                          "ca_file has no effect: no url starts with https://");
        return true;
    }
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
