/* Waiting for a running record to change. However many duplicates wait for one id, a worker asks
 * the store about it once per interval, and the interval grows. */
#pragma once

#include "base/timer.h"
#include "store/store.h"

struct watches {
    struct loop *loop;
    struct store_session *session;
    struct list buckets[256]; /* by the id's first byte */
};

/* Zeroed, with `on_change` set, it is watching nothing. */
struct watcher {
    /* The record is no longer running. The watcher has stopped watching. */
    void (*on_change)(struct watcher *watcher);
    struct list link;
};

void watches_init(struct watches *watches, struct loop *loop, struct store_session *session);

/* Ends every watch without a callback. Free the session next. */
void watches_stop(struct watches *watches);

void watcher_start(struct watcher *watcher, struct watches *watches, const struct store_id *id);
void watcher_cancel(struct watcher *watcher);
