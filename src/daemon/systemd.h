/* What a service and systemd tell each other, as sd_notify(3), sd_watchdog_enabled(3) and
 * sd_listen_fds(3) describe it. Written here because some systems have no libsystemd. */
#pragma once

#include "base/slice.h"

enum {
    SYSTEMD_FIRST_FD = 3
};

/* Sends lines such as "READY=1". Does nothing if no service manager listens. */
[[gnu::format(printf, 1, 2)]] void systemd_notify(const char *format, ...);

/* 0 if there is no watchdog. */
int64_t systemd_watchdog_us(void);

/* How many descriptors were passed, from SYSTEMD_FIRST_FD on. Colons separate their `names`. */
int64_t systemd_passed_fds(struct slice *names);
