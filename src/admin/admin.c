#include "admin/admin.h"

#include "admin/exposition.h"
#include "admin/keys.h"
#include "admin/store_health.h"
#include "admin/upstream_health.h"
#include "base/clock.h"

#include <sys/param.h>

/* One way in. Each has its own connections, so that stalled scrapers cannot lock an operator out.
 */
struct admin_listener {
    struct daemon_state *daemon;
    bool takes_commands;
    struct front_group group;
    struct front *front;
};

struct admin {
    struct loop *loop;
    struct daemon_state daemon;
    struct admin_listener monitoring, commands;
};

static void serve_health(struct admin_call *call)
{
    admin_call_say(call, 200, "ok");
}

/* A store that fails does so for every instance, and unguarded requests still work: taking them all
 * out of the load balancer would only make it worse. */
static void serve_readiness(struct admin_call *call)
{
    if (call->daemon->draining)
        admin_call_say(call, 503, "draining");
    else
        admin_call_say(call, 200, "ok");
}

static void serve_metrics(struct admin_call *call)
{
    struct admin *admin = CONTAINER_OF(call->daemon, struct admin, daemon);
    exposition_write(&call->response_body, call->daemon,
                     admin->monitoring.group.connections + admin->commands.group.connections);
    admin_call_finish(call, "text/plain; version=0.0.4; charset=utf-8");
}

static void serve_reload(struct admin_call *call)
{
    struct error error;
    if (call->daemon->reload(call->daemon->owner, &call->response_body, &error))
        admin_call_say(call, 200, "reloaded");
    else
        admin_call_say(call, 409, "reload failed, so nothing changed: %s", error.text);
}

static const struct resource {
    const char *path;
    void (*handle)(struct admin_call *call);
    bool is_command;
} resources[] = {
    {"/healthz", serve_health, false},
    {"/healthz/store", store_health_serve, false},
    {"/healthz/upstream", upstream_health_serve, false},
    {"/readyz", serve_readiness, false},
    {"/metrics", serve_metrics, false},
    {"/reload", serve_reload, true},
    {"/keys/list", keys_list, true},
    {"/keys/show", keys_show, true},
    {"/keys/release", keys_release, true},
    {"/keys/resolve", keys_resolve, true},
    {"/keys/erase", keys_erase, true},
};

static const struct resource *find_resource(const struct admin_listener *listener,
                                            struct slice path)
{
    for (size_t i = 0; i < COUNT_OF(resources); i++)
        if (slice_equal(path, slice_of(resources[i].path)))
            return listener->takes_commands || !resources[i].is_command ? &resources[i] : nullptr;
    return nullptr;
}

/* The only body of any use is an answer to store. */
static int64_t largest_body(const struct config *config)
{
    int64_t largest = 0;
    for (size_t i = 0; i < config->route_count; i++)
        largest = MAX(largest, config->routes[i].policy.max_stored_response);
    return largest;
}

static void refuse(struct stream *client, int status, const char *allow, const char *why)
{
    struct arena arena = {};
    struct response response = {.status = status};
    headers_add(&response.headers, &arena, SLICE("Content-Type"), SLICE("text/plain"));
    if (allow)
        headers_add(&response.headers, &arena, SLICE("Allow"), slice_of(allow));
    stream_respond(client, &response, slice_of(why));
    arena_free(&arena);
}

static void on_request(void *owner, struct stream *client, const struct request *request)
{
    struct admin_listener *listener = owner;
    const struct resource *resource = find_resource(listener, request->path);
    bool reads =
        slice_equal(request->method, SLICE("GET")) || slice_equal(request->method, SLICE("HEAD"));

    if (!resource)
        refuse(client, 404, nullptr,
               "try /metrics, /healthz, /healthz/store, /healthz/upstream or /readyz\n");
    else if (resource->is_command ? !slice_equal(request->method, SLICE("POST")) : !reads)
        refuse(client, 405, resource->is_command ? "POST" : "GET, HEAD", "wrong method\n");
    else if (request->length == LENGTH_UNKNOWN)
        refuse(client, 411, nullptr, "a body needs a Content-Length\n");
    else if (request->length && !resource->is_command)
        refuse(client, 413, nullptr, "this request takes no body\n");
    else if (request->length > largest_body(listener->daemon->config))
        refuse(client, 413, nullptr, "the body is over every route's max_stored_response\n");
    else
        admin_call_start(listener->daemon, client, request, resource->handle);
}

static void listener_init(struct admin_listener *listener, struct loop *loop,
                          struct daemon_state *daemon)
{
    static const struct front_settings settings = {.max_connections = 32,
                                                   .max_header_size = 64 << 10,
                                                   .header_timeout_ms = 10000,
                                                   .idle_timeout_ms = 75000,
                                                   .makes_way = true};
    static const struct front_events events = {.on_request = on_request};
    listener->daemon = daemon;
    listener->group.fronts = 1;
    listener->front = front_new(loop, &listener->group, &settings, &events, listener);
}

static void check_upstreams(struct admin *admin)
{
    const struct config *config = admin->daemon.config;
    health_checks_configure(&admin->daemon.health_checks, admin->loop, config->upstreams,
                            config->upstream_count);
}

struct admin *admin_new(struct loop *loop, struct stores stores, struct config *config,
                        admin_reload_fn *reload, void *owner)
{
    struct admin *admin = memory_zeroed(sizeof *admin);
    int64_t now_ms = clock_wall_ms();
    admin->daemon = (struct daemon_state){
        .config = config_retain(config),
        .session = store_session_new(stores.current, loop),
        .previous_session = stores.previous ? store_session_new(stores.previous, loop) : nullptr,
        .started_ms = now_ms,
        .configured_ms = now_ms,
        .reload = reload,
        .owner = owner};
    admin->loop = loop;
    check_upstreams(admin);
    admin->commands.takes_commands = true;
    listener_init(&admin->monitoring, loop, &admin->daemon);
    listener_init(&admin->commands, loop, &admin->daemon);
    return admin;
}

void admin_serve_monitoring(struct admin *admin, int fd)
{
    front_listen(admin->monitoring.front, fd, false);
}

void admin_serve_commands(struct admin *admin, int fd)
{
    front_listen(admin->commands.front, fd, false);
}

void admin_note_reload(struct admin *admin, struct config *config)
{
    struct daemon_state *daemon = &admin->daemon;
    daemon->reload_failed = !config;
    if (!config)
        return;
    struct config *previous = daemon->config;
    daemon->config = config_retain(config);
    daemon->configured_ms = clock_wall_ms();
    check_upstreams(admin);
    config_release(previous);
}

void admin_note_drain(struct admin *admin)
{
    admin->daemon.draining = true;
}

void admin_free(struct admin *admin)
{
    front_free(admin->monitoring.front);
    front_free(admin->commands.front);
    store_session_free(admin->daemon.session);
    if (admin->daemon.previous_session)
        store_session_free(admin->daemon.previous_session);
    health_checks_free(&admin->daemon.health_checks);
    config_release(admin->daemon.config);
    free(admin);
}
