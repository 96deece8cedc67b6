#include "base/memo.h"

#include "base/clock.h"
#include "base/memory.h"

#include <string.h>

enum {
    ROWS = 2048,
    ROW_SIZE = 8
};

struct entry {
    uint8_t key[MEMO_DIGEST_SIZE], value[MEMO_DIGEST_SIZE];
    int64_t expires_ms;
};

struct memo_row {
    struct entry entries[ROW_SIZE];
};

/* The key's live entry; or else null, with the one in its row that expires first in `*spare`. */
static struct entry *find(struct memo *memo, const uint8_t *key, struct entry **spare)
{
    if (!memo->rows)
        memo->rows = memory_zeroed(ROWS * sizeof *memo->rows);
    struct entry *row = *spare = memo->rows[(key[0] << 8 | key[1]) % ROWS].entries;
    int64_t now_ms = clock_ms();
    for (struct entry *entry = row; entry < row + ROW_SIZE; entry++) {
        if (entry->expires_ms > now_ms && memcmp(entry->key, key, MEMO_DIGEST_SIZE) == 0)
            return entry;
        if (entry->expires_ms < (*spare)->expires_ms)
            *spare = entry;
    }
    return nullptr;
}

bool memo_get(struct memo *memo, const uint8_t key[MEMO_DIGEST_SIZE],
              uint8_t value[MEMO_DIGEST_SIZE])
{
    struct entry *spare;
    pthread_mutex_lock(&memo->lock);
    const struct entry *entry = find(memo, key, &spare);
    if (entry)
        memcpy(value, entry->value, MEMO_DIGEST_SIZE);
    pthread_mutex_unlock(&memo->lock);
    return entry;
}

bool memo_add(struct memo *memo, const uint8_t key[MEMO_DIGEST_SIZE],
              const uint8_t value[MEMO_DIGEST_SIZE], int64_t life_ms)
{
    struct entry *spare;
    pthread_mutex_lock(&memo->lock);
    bool is_new = !find(memo, key, &spare);
    if (is_new) {
        memcpy(spare->key, key, MEMO_DIGEST_SIZE);
        memcpy(spare->value, value, MEMO_DIGEST_SIZE);
        spare->expires_ms = clock_ms() + life_ms;
    }
    pthread_mutex_unlock(&memo->lock);
    return is_new;
}
