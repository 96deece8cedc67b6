#include "base/random.h"

#include <stdlib.h>
#include <string.h>
#include <sys/random.h>

void random_fill(uint8_t *bytes, size_t size)
{
    /* From the kernel, in bulk: OpenSSL's generator would add 2 MiB to a daemon without TLS. */
    static _Thread_local uint8_t stock[256]; /* as much as a signal cannot cut short */
    static _Thread_local size_t left;

    if (left < size) {
        if (getrandom(stock, sizeof stock, 0) != sizeof stock)
            abort(); /* two owners with one token could overwrite each other */
        left = sizeof stock;
    }
    left -= size;
    memcpy(bytes, stock + left, size);
}
