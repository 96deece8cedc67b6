/* Configurations from text, for the tests in this folder. */
#pragma once

#include "config/config.h"
#include "unit.h"

#define UPSTREAM "[upstream]\nurl = http://127.0.0.1:3000\n"
#define ENVIRONMENT(...) ((char *const[]){__VA_ARGS__, nullptr})

/* Each test of the case runs in an empty working directory of its own. */
TCase *loading_case(Suite *suite, const char *name);

/* Relative to that directory. The result of path_to() lasts until the next call. */
void write_file(const char *name, struct slice text);
const char *path_to(const char *name);

/* These write `text` to test.ini. The configurations last until the test ends. */
struct config *load(const char *text);
struct config *load_with(const char *text, struct config_sources sources);
void assert_refused(const char *text, const char *message);
void assert_refused_with(const char *text, struct config_sources sources, const char *message);

/* What config_print() and the like append; lasts until the test ends. */
const char *text_from(void (*add)(const struct config *, struct buffer *),
                      const struct config *config);

const struct route *default_route(const struct config *config);
void assert_contains(const char *text, const char *part);
