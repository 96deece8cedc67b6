/* Where PostgreSQL is, and how to log in. */
#pragma once

#include "store/driver.h"
#include "store/postgres/libpq.h"

struct postgres_target {
    const char *url, *password, *ca_file;
    int64_t timeout_ms;
};

/* Also loads libpq. */
bool postgres_target_check(const struct store_settings *settings, struct error *error);

struct postgres_target postgres_target_copy(struct postgres_target target, struct arena *arena);

/* Blocks: libpq looks up names, reads files, and tries each host in turn. */
PGconn *postgres_target_connect(const struct postgres_target *target, struct error *error);

/* Puts a message from libpq on one line. */
void postgres_explain(const char *message, struct error *error);
