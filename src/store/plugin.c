/* The `plugin:` store. */
#include "store/idemproxy_store.h"
#include "store/threaded.h"

#include <dlfcn.h>

enum {
    THREADS = 16
};

static_assert((int)IDEMPROXY_ID_SIZE == STORE_ID_SIZE &&
                  (int)IDEMPROXY_CURSOR_SIZE == STORE_CURSOR_SIZE &&
                  (int)IDEMPROXY_SCAN_VALUE_SIZE == STORE_SCAN_VALUE_SIZE,
              "plugins are built against these");

/* One thread's way to the plugin. */
struct channel {
    const struct idemproxy_store *plugin;
    struct idemproxy_settings settings;
    struct arena arena;
    void *connection;

    struct idemproxy_reply reply;
    struct call *call;
    struct error cause;
};

static void on_found(struct idemproxy_reply *reply, const uint8_t id[IDEMPROXY_ID_SIZE],
                     struct idemproxy_bytes value, int64_t remaining_ms)
{
    struct call *call = CONTAINER_OF(reply, struct channel, reply)->call;
    struct store_entry entry = {.value = {value.data, value.size}, .remaining_ms = remaining_ms};
    if (call->op.verb == STORE_SCAN) {
        memcpy(entry.id.bytes, id, STORE_ID_SIZE);
        call_add_to_page(call, entry);
    } else {
        call_set_current(call, entry.value, remaining_ms);
    }
}

static void on_explain(struct idemproxy_reply *reply, const char *cause)
{
    error_set(&CONTAINER_OF(reply, struct channel, reply)->cause, "plugin: %s", cause);
}

static enum idemproxy_result invoke(struct channel *channel, struct call *call)
{
    const struct idemproxy_store *plugin = channel->plugin;
    const struct store_op *op = &call->op;
    if (op->verb == STORE_SCAN) {
        struct store_cursor *cursor = &call->reply.next;
        *cursor = *op->cursor;
        enum idemproxy_result result =
            plugin->scan(channel->connection, cursor->text, &channel->reply);
        cursor->text[STORE_CURSOR_SIZE - 1] = '\0';
        return result;
    }

    idemproxy_operation *const operations[] = {[STORE_INSERT] = plugin->insert,
                                               [STORE_SWAP] = plugin->swap,
                                               [STORE_DELETE] = plugin->remove,
                                               [STORE_GET] = plugin->get};
    struct idemproxy_op request = {.expected = {op->expected.data, op->expected.size},
                                   .value = {op->value.data, op->value.size},
                                   .ttl_ms = op->ttl_ms,
                                   .or_absent = op->verb == STORE_SWAP && op->or_absent};
    memcpy(request.id, op->id.bytes, STORE_ID_SIZE);
    return operations[op->verb](channel->connection, &request, &channel->reply);
}

/* False for a failure, and for a result that the operation cannot have. */
static bool accept_result(struct call *call, enum idemproxy_result result)
{
    const struct store_op *op = &call->op;
    switch (result) {
    case IDEMPROXY_APPLIED:
        call->reply.result = STORE_APPLIED;
        return op->verb != STORE_GET;
    case IDEMPROXY_FOUND:
        return call->reply.result == STORE_FOUND;
    case IDEMPROXY_ABSENT:
        call->reply.result = STORE_ABSENT;
        return op->verb == STORE_GET || op->verb == STORE_DELETE ||
               (op->verb == STORE_SWAP && !op->or_absent);
    default:
        return false;
    }
}

static void disconnect(struct channel *channel)
{
    if (channel->connection)
        channel->plugin->disconnect(channel->connection);
    channel->connection = nullptr;
}

static const char *cause_or(const struct channel *channel, const char *fallback)
{
    return channel->cause.text[0] ? channel->cause.text : fallback;
}

static void run(void *context, struct list *calls)
{
    struct channel *channel = context;
    struct call *call = channel->call = CONTAINER_OF(calls->next, struct call, link);
    channel->cause.text[0] = '\0';
    if (!channel->connection)
        channel->connection = channel->plugin->connect(&channel->settings, &channel->reply);
    if (!channel->connection) {
        call_fail(call, false, cause_or(channel, "the plugin cannot connect"));
        return;
    }

    enum idemproxy_result result = invoke(channel, call);
    if (accept_result(call, result))
        return;
    bool reported = result == IDEMPROXY_FAILED || result == IDEMPROXY_UNKNOWN;
    call_fail(call, result != IDEMPROXY_FAILED,
              reported ? cause_or(channel, "the plugin failed")
                       : "the plugin gave a result that does not fit the operation");
    disconnect(channel);
}

static void close_channel(void *context)
{
    struct channel *channel = context;
    disconnect(channel);
    arena_free(&channel->arena);
    free(channel);
}

static const struct threaded_backend backend = {
    .thread_name = "plugin", .max_batch = 1, .run = run, .close = close_channel};

/* Returns the path, and points `argument` at the end of the URL. */
static struct slice split_url(const char *url, const char **argument)
{
    const char *path = url + strlen("plugin:"), *end = strchrnul(path, '?');
    *argument = *end ? end + 1 : end;
    return (struct slice){path, (size_t)(end - path)};
}

static bool check_plugin(const struct idemproxy_store *plugin, struct error *error)
{
    if (!plugin)
        return error_set(error, "it does not define idemproxy_store");
    if (plugin->version != IDEMPROXY_STORE_VERSION)
        return error_set(error, "it is for version %d of idemproxy_store.h, and this is version %d",
                         plugin->version, IDEMPROXY_STORE_VERSION);
    return (plugin->connect && plugin->disconnect && plugin->insert && plugin->swap &&
            plugin->remove && plugin->get && plugin->scan) ||
           error_set(error, "its idemproxy_store lacks a function");
}

/* A plugin is never unloaded: it may have threads of its own. */
static const struct idemproxy_store *load(const char *url, struct error *error)
{
    const char *argument;
    struct slice name = split_url(url, &argument);
    /* Given a bare name, dlopen() would search the system's folders. */
    if (!memchr(name.data, '/', name.size)) {
        error_set(error, "plugin: needs the path of a shared object, as in plugin:/opt/store.so");
        return nullptr;
    }
    char *path = memory_check(strndup(name.data, name.size));
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    free(path);
    if (!library) {
        error_set(error, "cannot load the plugin %s", dlerror());
        return nullptr;
    }
    const struct idemproxy_store *plugin = dlsym(library, "idemproxy_store");
    if (check_plugin(plugin, error))
        return plugin;
    error_set(error, "cannot load the plugin %.*s: %s", SLICE_ARGS(name), error->text);
    return nullptr;
}

static bool check(const struct store_settings *settings, struct error *error)
{
    return load(settings->url, error) != nullptr;
}

static struct channel *channel_new(const struct idemproxy_store *plugin,
                                   const struct store_settings *settings)
{
    const char *argument;
    split_url(settings->url, &argument);
    struct channel *channel = memory_zeroed(sizeof *channel);
    struct arena *arena = &channel->arena;
    channel->plugin = plugin;
    channel->reply = (struct idemproxy_reply){on_found, on_explain};
    channel->settings = (struct idemproxy_settings){
        store_copy_setting(arena, argument), store_copy_setting(arena, settings->prefix),
        store_copy_setting(arena, settings->password), store_copy_setting(arena, settings->ca_file),
        settings->timeout_ms};
    return channel;
}

static struct store *open_plugin(const struct store_settings *settings, struct error *error)
{
    const struct idemproxy_store *plugin = load(settings->url, error);
    if (!plugin)
        return nullptr;
    void *channels[THREADS];
    for (int i = 0; i < THREADS; i++)
        channels[i] = channel_new(plugin, settings);
    return threaded_open(&backend, channels, THREADS);
}

const struct store_driver plugin_driver = THREADED_DRIVER(check, open_plugin);
