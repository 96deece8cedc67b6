/* Stands in for store/store.h. An operation waits until the test completes it. All stores are one,
 * so null serves as any. */
#pragma once

#include "store/store.h"

enum {
    FAKE_STORE_TIMEOUT_MS = 2000 /* as it says; it enforces none */
};

enum fate {
    FATE_SERVED,
    FATE_FAILED,
    FATE_REPLY_LOST, /* applied, but UNKNOWN */
    FATE_DELAYED,    /* UNKNOWN, and applied by fake_store_land_delayed() */
    FATE_COUNT
};

/* The operations that wait, oldest first. */
size_t fake_store_waiting(void);
const struct store_session *fake_store_session_of(size_t index);
void fake_store_complete(size_t index, enum fate fate);

/* Serves operations until none waits. */
void fake_store_serve(void);

/* Lets time pass while the store works. */
void fake_store_serve_for(int64_t duration_ms);

/* The oldest delayed write arrives. Returns whether there was one, and it changed anything. */
bool fake_store_land_delayed(void);

size_t fake_store_submitted(enum store_verb verb);
size_t fake_store_record_count(void);

/* Until the store is cleared, every write of a larger value fails. */
void fake_store_refuse_over(size_t size);

/* Changes a bit in the last byte of every record. */
void fake_store_damage(void);

/* Forgets records, delayed writes and counts. */
void fake_store_clear(void);
