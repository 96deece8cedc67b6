/* A table of fixed size that remembers one digest under another, for a while. When it is crowded it
 * forgets early. Any thread may use it. */
#pragma once

#include <pthread.h>
#include <stdint.h>

enum {
    MEMO_DIGEST_SIZE = 32
};

struct memo {
    pthread_mutex_t lock;
    struct memo_row *rows; /* about a megabyte, from the first use on */
};

#define MEMO(variable) static struct memo variable = {.lock = PTHREAD_MUTEX_INITIALIZER}

bool memo_get(struct memo *memo, const uint8_t key[MEMO_DIGEST_SIZE],
              uint8_t value[MEMO_DIGEST_SIZE]);

/* False if the key is there already, which then stays as it is. */
bool memo_add(struct memo *memo, const uint8_t key[MEMO_DIGEST_SIZE],
              const uint8_t value[MEMO_DIGEST_SIZE], int64_t life_ms);
