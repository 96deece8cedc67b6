#include "config/options.h"

#include "config/config.h"
#include "config/value.h"

#define FIELD(type, member) .offset = offsetof(type, member), .size = sizeof(((type *)0)->member)
#define CONFIG(member) FIELD(struct config, member)
#define UPSTREAM(member) FIELD(struct upstream_settings, member)
#define ROUTE(member) FIELD(struct route, member)

/* clang-format off */
static const struct option_spec server_options[] = {
    {"listen", &type_addresses, CONFIG(listen), .initial = "127.0.0.1:8080",
     .reload = RELOAD_NEEDS_RESTART,
     .help = "For plain HTTP: `host:port`, `[v6]:port` or `unix:PATH`."},
    {"tls_listen", &type_addresses, CONFIG(tls_listen), .reload = RELOAD_NEEDS_RESTART,
     .help = "For TLS 1.2 and later."},
    {"tls_cert", &type_path, .help = "The certificate and its chain, in PEM."},
    {"tls_key", &type_path, .help = "Its private key."},
    {"tls_client_ca", &type_path, .help = "Require client certificates from these authorities."},
    {"http2", &type_boolean, CONFIG(front.http2), .initial = "on",
     .help = "Accept HTTP/2, by ALPN or prior knowledge."},
    {"workers", &type_number, CONFIG(workers), .initial = "auto", .min = 1, .max = 1024,
     .word = "auto", .word_value = WORKERS_AUTO, .reload = RELOAD_NEEDS_RESTART,
     .help = "Threads. `auto` follows CPU affinity and quota."},
    {"max_connections", &type_number, CONFIG(front.max_connections), .initial = "20000",
     .min = 1, .max = 10000000,
     .help = "Counts HTTP/2 streams and abandoned requests too. Lowered to fit the file limit."},
    {"max_header_size", &type_size, CONFIG(front.max_header_size), .initial = "64KiB",
     .min = KIB, .max = MIB, .help = "A larger request head gets 431."},
    {"max_buffered", &type_size, CONFIG(max_buffered), .initial = "512MiB",
     .min = 64 * KIB, .max = 1024 * GIB,
     .help = "[Memory](proxying.md#memory) for held bodies and pending store writes."},
    {"header_timeout", &type_duration, CONFIG(front.header_timeout_ms), .initial = "10s",
     .min = 1, .max = DAY, .help = "For the whole request head."},
    {"idle_timeout", &type_duration, CONFIG(front.idle_timeout_ms), .initial = "75s",
     .min = 1, .max = 7 * DAY, .help = "Between requests, or while a client makes no progress."},
    {"drain_timeout", &type_duration, CONFIG(drain_timeout_ms), .initial = "60s", .max = DAY,
     .help = "How long a stop waits for unfinished work."},
    {"trusted_proxies", &type_cidrs, CONFIG(trusted_proxies),
     .help = "Peers whose forwarding headers are kept. `unix` means unix sockets."},
    {"proxy_protocol", &type_boolean, CONFIG(front.proxy_protocol), .initial = "off",
     .help = "Require a [PROXY header](proxying.md#proxy-protocol)."},
};

static const struct option_spec upstream_options[] = {
    {"url", &type_upstream_urls, UPSTREAM(endpoints),
     .help = "Required. `http://host:port`, `https://host:port` or `unix:PATH`."},
    {"protocol", &type_choice, UPSTREAM(protocol), .initial = "auto",
     .choices = "auto, http1, http2",
     .help = "`auto` is [HTTP/2](proxying.md#http2-to-upstreams) for gRPC, else HTTP/1.1."},
    {"ca_file", &type_path, .initial_help = "the system's authorities",
     .help = "Who vouches for `https`, which is always verified."},
    {"host_header", &type_host_header, UPSTREAM(host_header), .initial_help = "the client's",
     .help = "The `Host` that the upstream gets."},
    {"health_path", &type_request_target, UPSTREAM(health_path), .initial = "off",
     .help = "Where to [check](proxying.md#health-checks) each address."},
    {"max_connections", &type_number, UPSTREAM(max_connections), .initial = "none",
     .min = 1, .max = 10000000, .word = "none",
     .help = "Counts HTTP/2 streams too. Further requests queue."},
    {"connect_timeout", &type_duration, UPSTREAM(connect_timeout_ms), .initial = "5s",
     .min = 1, .max = DAY, .help = "For queueing, name look-ups and every address together."},
    {"timeout", &type_duration, UPSTREAM(timeout_ms), .initial = "60s", .min = 1, .max = 7 * DAY,
     .help = "For the answer's first byte, and between bytes."},
    {"late_timeout", &type_duration, UPSTREAM(late_timeout_ms), .initial = "10m", .max = 7 * DAY,
     .help = "How long after a 504 an answer is still recorded."},
    {"idle_timeout", &type_duration, UPSTREAM(idle_timeout_ms), .initial = "1s", .max = DAY,
     .help = "How long an unused connection is kept. Stay below the service's own limit. `0` "
             "turns reuse off."},
};

static const struct option_spec store_options[] = {
    {"url", &type_store_url, CONFIG(store.url), .initial_help = "`sqlite:STATE/records.db`",
     .reload = RELOAD_NEEDS_RESTART | RELOAD_HIDES_KEYS, .help = "See [Stores](stores.md)."},
    {"url_file", &type_secret_file, .reload = RELOAD_NEEDS_RESTART,
     .help = "Holds the URL, in place of `url`."},
    {"password_file", &type_secret_file, CONFIG(store.password),
     .help = "Holds the password for Redis or PostgreSQL."},
    {"sentinel_user", &type_text, CONFIG(store.sentinel_user), .initial_help = "`default`",
     .reload = RELOAD_NEEDS_RESTART, .help = "The Sentinels' ACL user."},
    {"sentinel_password_file", &type_secret_file, CONFIG(store.sentinel_password),
     .help = "Holds their password."},
    {"secret_file", &type_secrets_file, CONFIG(secrets),
     .help = "Holds [secrets](stores.md#sealing) of 32 characters or more, one a line. The first "
             "seals; all open."},
    {"ca_file", &type_path, CONFIG(store.ca_file),
     .initial_help = "the system's authorities for Redis, the URL's `sslmode` for PostgreSQL",
     .reload = RELOAD_NEEDS_RESTART, .help = "Who vouches for a store reached over TLS."},
    {"prefix", &type_text, CONFIG(store.prefix), .initial = "idemproxy",
     .reload = RELOAD_NEEDS_RESTART | RELOAD_HIDES_KEYS,
     .help = "Starts each Redis key, and PostgreSQL's names (48 bytes at most)."},
    {"previous_url", &type_store_url, CONFIG(previous_store.url), .reload = RELOAD_NEEDS_RESTART,
     .help = "The store before [a move](moving.md)."},
    {"previous_password_file", &type_secret_file, CONFIG(previous_store.password),
     .help = "Its `password_file`."},
    {"previous_prefix", &type_text, CONFIG(previous_store.prefix),
     .initial_help = "the same as `prefix`", .reload = RELOAD_NEEDS_RESTART,
     .help = "Its `prefix`. Alone, moves only the prefix."},
    {"timeout", &type_duration, CONFIG(store.timeout_ms), .initial = "2s",
     .min = 1, .max = 10 * MINUTE, .reload = RELOAD_NEEDS_RESTART, .help = "For each operation."},
    {"max_size", &type_size, CONFIG(store.max_size),
     .initial_help = "`256MiB` for `memory:`, else `none`", .min = 64 * KIB, .max = 65536 * GIB,
     .word = "none", .reload = RELOAD_NEEDS_RESTART,
     .help = "When SQLite, `memory:` or Redis is this full, new keys get 503."},
    {"replicas", &type_number, CONFIG(store.replicas), .initial = "auto", .max = 100,
     .word = "auto", .word_value = STORE_REPLICAS_AUTO, .reload = RELOAD_NEEDS_RESTART,
     .help = "Redis [replicas](stores.md#replicas) that must acknowledge each write."},
    {"remember", &type_size, CONFIG(remember), .initial = "32MiB", .max = 64 * GIB,
     .reload = RELOAD_NEEDS_RESTART,
     .help = "Latest writes kept for [a store that forgets](stores.md#when-a-store-forgets)."},
    {"allow_eviction", &type_boolean, CONFIG(store.allow_eviction), .initial = "off",
     .reload = RELOAD_NEEDS_RESTART,
     .help = "Use a Redis that may evict keys, whose requests can then run again."},
    {"create_schema", &type_boolean, CONFIG(store.create_schema), .initial = "on",
     .reload = RELOAD_NEEDS_RESTART, .help = "Create the PostgreSQL table."},
};

static const struct option_spec idempotency_options[] = {
    {"enabled", &type_boolean, ROUTE(policy.enabled), .initial = "on",
     .help = "When off, requests are only proxied."},
    {"mode", &type_choice, ROUTE(policy.observes), .initial = "enforce",
     .choices = "enforce, observe", .help = "`observe` only logs what the guard would do."},
    {"methods", &type_methods, ROUTE(policy.methods),
     .initial = "POST, PATCH, DELETE, PUT:optional", .expands_default = true,
     .help = "The methods to guard. A later item wins."},
    {"key", &type_selectors, ROUTE(identity.key),
     .initial = "header:Idempotency-Key, header:X-Idempotency-Key, "
                "header:Repeatability-Request-ID, header:PayPal-Request-Id",
     .expands_default = true, .use = SELECT_KEY, .reload = RELOAD_HIDES_KEYS,
     .help = "The first that is present is the key. `a + b` joins two, and needs both."},
    {"required", &type_boolean, ROUTE(policy.required), .initial = "off",
     .help = "Answer 400 without a key, unless the method is `:optional`."},
    {"max_key_length", &type_number, ROUTE(identity.max_key_length), .initial = "255",
     .min = 1, .max = 65536, .help = "In bytes."},
    {"ttl", &type_duration, ROUTE(policy.ttl_ms), .initial = "24h", .min = 1, .max = 3650 * DAY,
     .help = "How long an answer is replayed, from its completion."},
    {"processing_ttl", &type_duration, ROUTE(policy.processing_ttl_ms),
     .initial_help = "the same as `ttl`", .min = 1, .max = 3650 * DAY,
     .help = "How long an unknown key stays blocked, before its request can run again."},
    {"lease", &type_duration, ROUTE(policy.lease_ms), .initial = "10s", .min = 100, .max = DAY,
     .help = "How soon after its daemon dies a running key becomes unknown."},
    {"wait", &type_duration, ROUTE(policy.wait_ms), .initial = "0", .max = HOUR,
     .help = "How long a duplicate waits for the first result, before its 409."},
    {"scope", &type_selectors, ROUTE(identity.scope), .initial = "endpoint", .use = SELECT_SCOPE,
     .reload = RELOAD_HIDES_KEYS,
     .help = "A key's namespace: `endpoint` (method and path) or `global`, plus any selectors."},
    {"previous_scope", &type_previous_scope, ROUTE(identity.previous_scope), .use = SELECT_SCOPE,
     .help = "The `scope` before [a change](moving.md)."},
    {"caller", &type_selectors, ROUTE(identity.caller), .expands_default = true,
     .initial = "host, headers, tls:client",
     .use = SELECT_CALLER, .reload = RELOAD_MAY_MISMATCH,
     .help = "What must be equal for a replay, or `none`. Replays skip your authentication, so "
             "include a secret, or a header that a gateway always overwrites."},
    {"caller_ignore", &type_selectors, ROUTE(identity.caller_ignore), .initial = "",
     .use = SELECT_CALLER_IGNORED, .help = "Headers and cookies to leave out of `headers`."},
    {"fingerprint", &type_selectors, ROUTE(identity.fingerprint), .initial = "request",
     .use = SELECT_FINGERPRINT, .reload = RELOAD_MAY_MISMATCH,
     .help = "What makes a retry the same request: `request` (method, path, query, media type and "
             "body), `none`, or selectors."},
    {"fingerprint_ignore", &type_selectors, ROUTE(identity.fingerprint_ignore), .initial = "",
     .use = SELECT_IGNORED, .reload = RELOAD_MAY_MISMATCH,
     .help = "`json:`, `form:` and `query:` parts to leave out of `request`."},
    {"auth_url", &type_question_url, ROUTE(auth_url), .initial = "off",
     .reload = RELOAD_MAY_MISMATCH,
     .help = "Asked [who is calling](identity.md), before a claim or replay. The user then "
             "replaces `Authorization` and cookies in the caller."},
    {"auth_user", &type_selectors, ROUTE(identity.auth_user), .initial = "", .use = SELECT_USER,
     .reload = RELOAD_MAY_MISMATCH,
     .help = "Where that answer names the user: `json:` or `header:`, joined with `+`. Cover all "
             "that the credential selects, such as the tenant."},
    {"auth_cache", &type_duration, ROUTE(auth_cache_ms), .initial = "5s", .max = HOUR,
     .help = "How long its 2xx is remembered, even for a revoked credential."},
    {"settle_url", &type_question_url, ROUTE(settle_url), .initial = "off",
     .help = "Asked [whether an attempt took effect](exactly-once.md)."},
    {"ask_timeout", &type_duration, ROUTE(ask_timeout_ms), .initial = "5s", .min = 1, .max = HOUR,
     .help = "For `auth_url` and `settle_url`."},
    {"release_statuses", &type_statuses, ROUTE(policy.release_statuses),
     .initial = "self-redirect, 401, 403, 405, 407, 411, 412, 413, 414, 415, 417, 419, 421, 425, "
                "426, 428, 429, 431, 501, 505, 4xx+WWW-Authenticate, 400+DPoP-Nonce, "
                "402+Payment-Required, 503+Retry-After",
     .expands_default = true, .min = 300, .max = 599,
     .help = "[Answers](guarding.md) that mean \"nothing happened\", and free the key. Never a "
             "2xx."},
    {"unknown_statuses", &type_statuses, ROUTE(policy.unknown_statuses),
     .initial = "502, 504, 520, 524, 503+Via", .expands_default = true, .min = 200, .max = 599,
     .help = "Answers that mean \"it may have run\". Wins over `release_statuses`."},
    {"replay_headers", &type_header_patterns, ROUTE(policy.replay_headers), .initial = "all",
     .help = "`all`, `none`, or names with `*`. `Set-Cookie` and `Authorization` replay only when "
             "named in full; `Content-Type` and `Content-Encoding` always do."},
    {"status_headers", &type_boolean, ROUTE(policy.status_headers), .initial = "on",
     .help = "Send `Idempotency-Status` and the replay markers."},
    {"on_store_error", &type_choice, ROUTE(policy.pass_on_store_error), .initial = "reject",
     .choices = "reject, pass",
     .help = "`pass` forwards unguarded while the store is down, so retries may run again."},
    {"max_request_body", &type_size, ROUTE(policy.max_request_body), .initial = "32MiB",
     .max = GIB,
     .help = "A larger guarded body gets 413. At most three quarters of `max_buffered`."},
    {"max_stored_response", &type_size, ROUTE(policy.max_stored_response), .initial = "8MiB",
     .max = 256 * MIB,
     .help = "A larger answer is relayed, and its retries get 410. `0` stores no body."},
    {"cors_origins", &type_origins, ROUTE(policy.cors_origins),
     .help = "Who may read the proxy's errors and status headers, or `*`. The upstream answers "
             "preflights."},
    {"docs_url", &type_docs_url, ROUTE(policy.docs_link), .initial = "off",
     .help = "Your page about keys, linked from the proxy's errors."},
};

static const struct option_spec route_options[] = {
    {"path", &type_path_patterns, ROUTE(paths),
     .help = "Required. `*` is one segment, and a final `**` the rest, if any."},
    {"host", &type_host_patterns, ROUTE(hosts), .initial_help = "any",
     .help = "Without a port. `*.example.com` is every name below `example.com`."},
    {"upstream", &type_text, .initial_help = "`[upstream]`",
     .help = "The NAME of an `[upstream NAME]`."},
    {"timeout", &type_duration, ROUTE(timeout_ms), .initial_help = "the upstream's",
     .min = 1, .max = 7 * DAY, .help = "For this route's answers."},
};

static const struct option_spec admin_options[] = {
    {"listen", &type_addresses, CONFIG(admin_listen), .initial = "off",
     .reload = RELOAD_NEEDS_RESTART, .help = "For metrics and health checks."},
    {"socket", &type_socket, CONFIG(admin_socket),
     .initial_help = "in STATE, named after the first listen address",
     .reload = RELOAD_NEEDS_RESTART, .help = "For `idemproxy keys` and `reload`; mode 0600."},
};

static const struct option_spec log_options[] = {
    {"level", &type_choice, CONFIG(log_level), .initial = "info",
     .choices = "error, warn, info, debug", .help = "The least severe messages to write."},
    {"format", &type_choice, CONFIG(log_format), .initial = "auto", .choices = "auto, text, json",
     .help = "`auto` is `text` on a terminal, else `json`."},
    {"access", &type_choice, CONFIG(access_log), .initial = "guarded",
     .choices = "off, guarded, all", .help = "Which requests get an access line."},
};
/* clang-format on */

const struct section_spec section_specs[SECTION_KINDS] = {
    [SECTION_SERVER] = {"server", server_options, COUNT_OF(server_options)},
    [SECTION_UPSTREAM] = {"upstream", upstream_options, COUNT_OF(upstream_options)},
    [SECTION_STORE] = {"store", store_options, COUNT_OF(store_options)},
    [SECTION_IDEMPOTENCY] = {"idempotency", idempotency_options, COUNT_OF(idempotency_options)},
    [SECTION_ADMIN] = {"admin", admin_options, COUNT_OF(admin_options)},
    [SECTION_LOG] = {"log", log_options, COUNT_OF(log_options)},
    [SECTION_ROUTE] = {"route", route_options, COUNT_OF(route_options)},
};

const struct option_spec *option_at(enum section_kind kind, size_t index)
{
    const struct section_spec *spec = &section_specs[kind];
    if (index < spec->count)
        return &spec->options[index];
    return kind == SECTION_ROUTE ? option_at(SECTION_IDEMPOTENCY, index - spec->count) : nullptr;
}

const struct option_spec *option_find(enum section_kind kind, struct slice name)
{
    const struct option_spec *option;
    for (size_t i = 0; (option = option_at(kind, i)); i++)
        if (slice_equal_nocase(name, slice_of(option->name)))
            break;
    return option;
}
