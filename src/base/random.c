#include "base/random.h"

#include <openssl/rand.h>
#include <stdlib.h>
#include <string.h>

void random_fill(uint8_t *bytes, size_t size)
{
    /* RAND_bytes() costs a microsecond however little it is asked for. */
    static _Thread_local uint8_t stock[4096];
    static _Thread_local size_t left;

    if (left < size) {
        if (RAND_bytes(stock, sizeof stock) != 1)
            abort(); /* two owners with one token could overwrite each other */
        left = sizeof stock;
    }
    left -= size;
    memcpy(bytes, stock + left, size);
}
