/* What every unit test program shares. Each defines unit_suite(); main() is in unit.c. */
#pragma once

#include "base/slice.h"

#include <check.h>
#include <stdint.h>

Suite *unit_suite(void);

/* A seeded generator, so that a failing property test fails again. Returns [0, bound). */
uint32_t unit_random(uint64_t *state, uint32_t bound);

void assert_slice(struct slice actual, const char *expected);

/* Adds a case to the suite, with a time limit that holds on a loaded machine. */
TCase *unit_case(Suite *suite, const char *name);

/* A suite of plain tests. `tests` ends with null. */
Suite *unit_suite_of(const char *name, const TTest *const *tests);
#define UNIT_SUITE(name, ...) unit_suite_of(name, (const TTest *const[]){__VA_ARGS__, nullptr})
