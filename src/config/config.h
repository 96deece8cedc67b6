/* A loaded configuration: immutable, counted, and shared by all threads. */
#pragma once

#include "base/arena.h"
#include "base/buffer.h"
#include "base/log.h"
#include "engine/policy.h"
#include "front/front.h"
#include "identity/identity.h"
#include "net/cidr.h"
#include "store/store.h"
#include "upstream/settings.h"

/* What a route's first guarded requests have shown of its `caller`. Workers write it. */
struct caller_survey {
    _Atomic uint64_t accounted_for; /* a bit for each selector that was found, or warned of */
    _Atomic unsigned requests;
};

/* `auth_url` or `settle_url`. */
struct question_url {
    struct slice target;       /* empty when off */
    struct endpoint *endpoint; /* null for a path on the route's upstream */
    struct slice authority;
    size_t upstream; /* index in config->upstreams */
};

struct route {
    const char *name; /* "default" when no [route] matches */
    size_t index;     /* in config->routes */
    struct identity_rules identity;
    const struct identity_rules *previous_identity; /* under `previous_scope`, or null */
    struct policy policy;
    struct caller_survey *caller_survey;
    size_t upstream;    /* index in config->upstreams */
    int64_t timeout_ms; /* its own, or else its upstream's */

    struct question_url auth_url, settle_url;
    int64_t auth_cache_ms, ask_timeout_ms;

    struct slices paths, hosts; /* its patterns; no hosts means any */
    struct section *section;    /* config/'s own */
};

enum access_log {
    ACCESS_LOG_OFF,
    ACCESS_LOG_GUARDED,
    ACCESS_LOG_ALL
};

enum {
    WORKERS_AUTO = 0
};

struct config {
    struct front_settings front;
    struct cidrs trusted_proxies;
    struct store_settings store, previous_store; /* the second has a URL only during a move */
    struct secrets secrets;
    int64_t remember;
    enum access_log access_log;

    struct upstream_settings *upstreams;
    size_t upstream_count;
    struct route *routes; /* in the file's order, then the default */
    size_t route_count;

    struct endpoints listen, tls_listen;
    int64_t workers; /* or WORKERS_AUTO */
    int64_t max_buffered;
    int64_t drain_timeout_ms;
    enum log_level log_level;
    enum log_format log_format;
    struct endpoints admin_listen;
    const char *admin_socket; /* an absolute path; null when off */
    bool admin_socket_is_default;
    const char *state_directory; /* to be created; null unless a default path lies in it */
    const char *store_label, *previous_store_label; /* URLs with their secrets hidden */

    /* The rest is config/'s own. */
    _Atomic size_t references;
    struct arena arena;
    struct document *document;
    struct router *router;
};

/* Where a configuration comes from. Any pointer may be null. */
struct config_sources {
    const char *file;
    char *const *environment;              /* as in environ(7) */
    const char *listen, *upstream, *store; /* the flags */
    bool observe;
    /* For commands that serve nothing: needs no upstream, reads no secret or certificate, and
     * leaves the store's URL null unless `url` gives it. */
    bool settings_only;
    /* Reads only the file's lines that place the admin socket, so that a fault elsewhere in it does
     * not hide a running daemon. */
    bool socket_only;
};

/* Returns one reference. An error starts with where the fault is, such as `FILE:LINE: `. */
struct config *config_load(const struct config_sources *sources, struct error *error);

/* Any thread may call these two. The last release frees the configuration. */
struct config *config_retain(struct config *config);
void config_release(struct config *config);

/* The first route that matches; never null. `host_name` may be in any case. */
const struct route *config_route(const struct config *config, struct slice host_name,
                                 struct slice normal_path);

/* Fails if `next` changes a `scope` so that keys are forgotten, unless `previous_scope` is `none`.
 */
bool config_check_change(const struct config *current, const struct config *next,
                         struct error *error);

/* The rest each append text to `out`. This one, an ini file with every setting and no secret. */
void config_print(const struct config *config, struct buffer *out);

/* A line for each thing that is allowed but probably not meant, such as an unreachable route. */
void config_warnings(const struct config *config, struct buffer *out);

/* A line for each change that an operator must hear of when `next` replaces `current`, in a
 * process that began with `first`. */
void config_changes(const struct config *first, const struct config *current,
                    const struct config *next, struct buffer *out);
