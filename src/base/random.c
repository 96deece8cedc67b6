#include "base/random.h"

#include "base/invariant.h"

#include <string.h>
#include <sys/random.h>

void random_fill(uint8_t *bytes, size_t size)
{
    /* From the kernel, in bulk: OpenSSL's generator would add 2 MiB to a daemon without TLS. */
    static thread_local uint8_t pool[256]; /* as much as a signal cannot cut short */
    static thread_local size_t left;

    if (left < size) {
        /* Without it, two owners could have one token and overwrite each other. */
        ssize_t filled = getrandom(pool, sizeof pool, 0);
        INVARIANT(filled == sizeof pool, "getrandom() gave %zd bytes", filled);
        left = sizeof pool;
    }
    left -= size;
    memcpy(bytes, pool + left, size);
}
