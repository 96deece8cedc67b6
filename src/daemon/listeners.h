/* The sockets that all workers accept from: systemd's if it passed any, else the configured. */
#pragma once

#include "config/config.h"

struct listener {
    int fd;
    bool tls;
    const char *path; /* a unix socket of our own; borrowed from the configuration */
    ino_t inode;      /* of that file */
};

struct listeners {
    struct listener *items;
    size_t count;
    bool from_systemd;
};

/* `listeners` starts zeroed, and needs listeners_close() after a failure too. */
bool listeners_open(struct listeners *listeners, const struct config *config, struct error *error);

/* The same for [admin] listen, and for a socket of mode 0600 at `path`, which is borrowed. */
bool listeners_open_monitoring(struct listeners *listeners, const struct config *config,
                               struct error *error);
bool listeners_open_private(struct listeners *listeners, const char *path, struct error *error);

/* Fails if one of them speaks TLS and `config` has no certificate. */
bool listeners_check(const struct listeners *listeners, const struct config *config,
                     struct error *error);

/* Appends the addresses that they are bound to. */
void listeners_describe(const struct listeners *listeners, struct buffer *out);

/* Once nobody accepts from them. May be repeated. */
void listeners_close(struct listeners *listeners);
