/* What every store must do. The tests use random ids, so the store need not be empty. */
#pragma once

#include "store_client.h"

/* Opened afresh for each test. */
extern struct store *tested_store;
extern struct store_client tested_client;

void conformance_add_operations(TCase *tests);
void conformance_add_races(TCase *tests);
void conformance_add_scans(TCase *tests);
