/* SHA-256 of many small pieces, gathered so that OpenSSL sees few, large updates. */
#pragma once

#include "base/slice.h"

#include <openssl/sha.h>

enum {
    HASH_SIZE = SHA256_DIGEST_LENGTH,
    HASH_STAGE_SIZE = 1024,
    HASH_BULK_SIZE = 2048 /* stored: never change it */
};

/* Says what follows it, so that values of two kinds never meet. Stored: never change one. */
enum hash_tag {
    TAG_ID = 'I',
    TAG_OBSERVED_ID = 'W',
    TAG_CALLER = 'C',
    TAG_FINGERPRINT = 'F',
    TAG_KEY = 'K',
    TAG_BYTES = 'B',
    TAG_JSON = 'J',
    TAG_OBJECT = 'O',
    TAG_FORM = 'U',
    TAG_MULTIPART = 'M',
    TAG_PART = 'P',
    TAG_PARAMETER = 'A',
    TAG_HEADER = 'H',
    TAG_VALUE = 'V',
    TAG_SECRET = 'S',
    TAG_SECRET_ID = 'N',
    TAG_SALT = 'T',
    TAG_UNTRUSTED = 'X',
    TAG_CALLER_KEY = 'Y',
    TAG_STORED_CALLER = 'D',
    TAG_STORED_FINGERPRINT = 'G',
    TAG_STORED_BYTES = 'Q',
    TAG_BULK_KEY = 'L',
    TAG_SEAL = 'E',
    TAG_PIECE = 'Z',
    TAG_CHECK = 'R'
};

struct sha256 {
    uint8_t bytes[HASH_SIZE];
};

struct hash {
    SHA256_CTX context;
    const struct sha256 *bulk_key; /* null at the start; see hash_add() */
    size_t staged;
    char stage[HASH_STAGE_SIZE];
};

void hash_start(struct hash *hash, enum hash_tag tag);

/* Hashes what is staged, then takes `bytes`. The slow half of hash_add_raw(). */
void hash_spill(struct hash *hash, struct slice bytes);

/* For bytes that tell their own end. */
static inline void hash_add_raw(struct hash *hash, struct slice bytes)
{
    if (bytes.size > HASH_STAGE_SIZE - hash->staged) {
        hash_spill(hash, bytes);
    } else if (bytes.size) {
        memcpy(hash->stage + hash->staged, bytes.data, bytes.size);
        hash->staged += bytes.size;
    }
}

static inline void hash_add_object(struct hash *hash, const void *object, size_t size)
{
    hash_add_raw(hash, (struct slice){object, size});
}

/* No result is ever shown whole, so none can be extended: the key may simply come first. */
static inline void hash_start_keyed(struct hash *hash, enum hash_tag tag, const struct sha256 *key)
{
    hash_start(hash, tag);
    hash_add_object(hash, key, sizeof *key);
}

static inline void hash_add_byte(struct hash *hash, unsigned byte)
{
    hash_add_raw(hash, (struct slice){&(char){(char)byte}, 1});
}

/* Seven bits to a byte, lowest first (LEB128). */
static inline void hash_add_number(struct hash *hash, size_t number)
{
    for (; number > 0x7f; number >>= 7)
        hash_add_byte(hash, (number & 0x7f) | 0x80);
    hash_add_byte(hash, (unsigned)number);
}

/* Adds the bytes' GMAC under `bulk_key`, which costs a fifth of their SHA-256. Whoever has that key
 * can make two values equal, and a GMAC that was shown would give the key away. */
void hash_add_gmac(struct hash *hash, struct slice bytes);

static inline bool hash_is_bulk(const struct hash *hash, struct slice value)
{
    return value.size >= HASH_BULK_SIZE && hash->bulk_key;
}

/* The length, then the bytes or their GMAC. */
static inline void hash_add(struct hash *hash, struct slice value)
{
    hash_add_number(hash, value.size);
    if (hash_is_bulk(hash, value))
        hash_add_gmac(hash, value);
    else
        hash_add_raw(hash, value);
}

/* The length, then the bytes in lower case. */
void hash_add_lower(struct hash *hash, struct slice value);

/* Writes the first `size` bytes of the digest. */
void hash_finish(struct hash *hash, void *digest, size_t size);
