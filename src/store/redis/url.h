/* What a Redis URL, and the settings that go with it, say about where and how to connect. */
#pragma once

#include "base/arena.h"
#include "net/address.h"
#include "store/passwords.h"

enum redis_mode {
    REDIS_SINGLE,
    REDIS_SENTINEL,
    REDIS_CLUSTER
};

struct redis_login {
    const char *user, *password; /* either may be null */
    enum store_password file;    /* gives the password if the URL does not */
    int64_t database;
};

struct redis_url {
    enum redis_mode mode;
    bool tls;
    struct endpoints seeds; /* the server, the Sentinels, or some of the cluster's nodes */
    const char *service;    /* the name that the Sentinels know the primary by */
    struct redis_login login, sentinel_login;
};

/* The result lives in `arena`. An error never quotes the credentials. */
bool redis_url_parse(struct redis_url *url, const struct store_settings *settings,
                     struct arena *arena, struct error *error);
