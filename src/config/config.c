#include "config/config.h"

#include "config/input.h"
#include "config/load.h"
#include "config/router.h"

#include <pwd.h>
#include <unistd.h>

static void set_flag(struct document *document, enum section_kind kind, const char *name,
                     const char *flag, const char *text)
{
    if (text)
        document_set(document, document->unnamed[kind], option_find(kind, slice_of(name)),
                     input_unquote(slice_of(text)), (struct origin){SOURCE_FLAG, flag});
}

static bool gather(struct document *document, const struct config_sources *sources,
                   struct error *error)
{
    document->settings_only = sources->settings_only;
    document->socket_only = sources->socket_only;
    if ((sources->file && !document_read_file(document, sources->file, error)) ||
        !document_read_environment(document, sources->environment, error))
        return false;
    set_flag(document, SECTION_SERVER, "listen", "--listen", sources->listen);
    set_flag(document, SECTION_UPSTREAM, "url", "--upstream", sources->upstream);
    set_flag(document, SECTION_STORE, "url", "--store", sources->store);
    set_flag(document, SECTION_IDEMPOTENCY, "mode", "--observe",
             sources->observe ? "observe" : nullptr);
    return true;
}

/* The variable's value if it is an absolute path, as the XDG specification asks. */
static const char *path_variable(char *const *environment, struct slice name)
{
    for (; environment && *environment; environment++) {
        struct slice value = slice_of(*environment);
        if (slice_equal(slice_cut(&value, '='), name) && slice_starts_with(value, SLICE("/")))
            return value.data;
    }
    return nullptr;
}

static const char *find_state_directory(struct document *document, char *const *environment)
{
    const char *path = path_variable(environment, SLICE("STATE_DIRECTORY"));
    if (path) /* systemd lists several with colons between */
        return document_printf(document, "%.*s", (int)strcspn(path, ":"), path);
    if ((path = path_variable(environment, SLICE("XDG_STATE_HOME"))))
        return document_printf(document, "%s/idemproxy", path);
    if (!(path = path_variable(environment, SLICE("HOME")))) {
        const struct passwd *user = getpwuid(geteuid());
        path = user ? user->pw_dir : nullptr;
    }
    return path ? document_printf(document, "%s/.local/state/idemproxy", path) : nullptr;
}

struct config *config_load(const struct config_sources *sources, struct error *error)
{
    struct config *config = memory_zeroed(sizeof *config);
    config->references = 1;
    config->router = router_new();
    struct document *document = config->document =
        document_new(&config->arena, sources->file ? sources->file : "idemproxy");
    const char *state = find_state_directory(document, sources->environment);

    if (gather(document, sources, error) &&
        value_parse_section(document, document->unnamed[SECTION_LOG], config, error) &&
        load_server(config, error) && load_upstreams(config, error) && load_routes(config, error) &&
        load_questions(config, error) && load_store(config, state, error) &&
        load_admin(config, state, error))
        return config;
    config_release(config);
    return nullptr;
}

struct config *config_retain(struct config *config)
{
    config->references++;
    return config;
}

void config_release(struct config *config)
{
    if (--config->references)
        return;
    SSL_CTX_free(config->front.tls);
    for (size_t i = 0; i < config->upstream_count; i++)
        SSL_CTX_free(config->upstreams[i].tls);
    router_free(config->router);
    buffer_free(&config->document->warnings);
    arena_free(&config->arena);
    free(config);
}

const struct route *config_route(const struct config *config, struct slice host_name,
                                 struct slice normal_path)
{
    size_t index = router_find(config->router, host_name, normal_path);
    return &config->routes[index == ROUTER_NONE ? config->route_count - 1 : index];
}

void config_warnings(const struct config *config, struct buffer *out)
{
    buffer_add(out, buffer_slice(&config->document->warnings));
}
