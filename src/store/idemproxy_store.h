/* A store of your own for idemproxy: define `idemproxy_store` in a shared object, and set the
 * store's URL to plugin:PATH.so[?argument].
 *
 * A store keeps opaque values under ids until they expire, by its own clock. An id whose value has
 * expired is free, whether or not it has been cleaned up. Values are binary, and may be as large as
 * `max_stored_response` plus the response's headers. The rules, and what each prevents:
 *
 * - Each operation is atomic, among all threads and all daemons, or two copies of a request run.
 * - APPLIED means durable, or a request runs again after a crash.
 * - A live value is never evicted, or its request runs again. When full, fail `insert` for new ids
 *   and keep the rest working.
 * - Reads see every applied write, so none come from a lagging replica, or a retry is misinformed.
 * - Expiry and `remaining_ms` follow the same clock, or a live request looks dead.
 * - A write that may have been applied is UNKNOWN, never FAILED, and is not repeated. Otherwise a
 *   key stays blocked though its request never ran.
 *
 * The functions may block. Sixteen threads call them at once, each with a connection of its own.
 * All that they are given is borrowed until they return. After `timeout_ms` the daemon takes a
 * write as UNKNOWN, but the call keeps its thread, so give it a timeout of its own. */
#ifndef IDEMPROXY_STORE_H
#define IDEMPROXY_STORE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    IDEMPROXY_STORE_VERSION = 1,
    IDEMPROXY_ID_SIZE = 16,
    IDEMPROXY_CURSOR_SIZE = 64,
    IDEMPROXY_SCAN_VALUE_SIZE = 2048
};

enum idemproxy_result {
    IDEMPROXY_APPLIED = 1, /* and durable */
    IDEMPROXY_FOUND,       /* nothing changed; reply->found() has been called */
    IDEMPROXY_ABSENT,      /* nothing changed */
    IDEMPROXY_FAILED,      /* nothing changed, and this operation never will change anything */
    IDEMPROXY_UNKNOWN      /* it may have been applied, or may yet be. When in doubt, say this */
};

struct idemproxy_bytes {
    const void *data;
    size_t size;
};

/* From the [store] section. Unset strings are NULL. */
struct idemproxy_settings {
    const char *argument; /* what follows the ? in the URL, as written; else empty */
    const char *prefix, *password, *ca_file;
    int64_t timeout_ms; /* after which nobody waits for the result */
};

struct idemproxy_op {
    uint8_t id[IDEMPROXY_ID_SIZE];
    struct idemproxy_bytes expected, value;
    int64_t ttl_ms; /* the lifetime of `value` */
    bool or_absent;
};

/* Provided by the daemon. Its functions copy what they are given. */
struct idemproxy_reply {
    /* Gives a live value: the operation's, or one of a scan's page. */
    void (*found)(struct idemproxy_reply *reply, const uint8_t id[IDEMPROXY_ID_SIZE],
                  struct idemproxy_bytes value, int64_t remaining_ms);
    /* Gives the cause of a failure, for the log. Leave secrets out. */
    void (*explain)(struct idemproxy_reply *reply, const char *cause);
};

typedef enum idemproxy_result idemproxy_operation(void *connection, const struct idemproxy_op *op,
                                                  struct idemproxy_reply *reply);

struct idemproxy_store {
    int version; /* IDEMPROXY_STORE_VERSION */

    /* Called before a thread's next operation whenever it has no connection. NULL fails that
     * operation. */
    void *(*connect)(const struct idemproxy_settings *settings, struct idemproxy_reply *reply);
    /* Called after FAILED or UNKNOWN, and at exit. */
    void (*disconnect)(void *connection);

    /* Writes `value` if the id is free: APPLIED. Otherwise FOUND. */
    idemproxy_operation *insert;
    /* Writes `value` if the current value starts with `expected`, or if the id is free and
     * `or_absent` is set: APPLIED. Otherwise FOUND or ABSENT. */
    idemproxy_operation *swap;
    /* Removes a value that starts with `expected`: APPLIED. Otherwise FOUND or ABSENT. */
    idemproxy_operation *remove;
    /* FOUND or ABSENT. */
    idemproxy_operation *get;

    /* Gives one page of values, which may be cut to IDEMPROXY_SCAN_VALUE_SIZE: APPLIED. `cursor` is
     * empty at first; replace it with printable text that leads to the next page, or empty it after
     * the last. A value that lives through the whole scan must appear at least once. */
    enum idemproxy_result (*scan)(void *connection, char cursor[IDEMPROXY_CURSOR_SIZE],
                                  struct idemproxy_reply *reply);
};

__attribute__((visibility("default"))) extern const struct idemproxy_store idemproxy_store;

#ifdef __cplusplus
}
#endif

#endif
