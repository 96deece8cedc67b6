#include "identity/hash.h"

#include "identity/cipher.h"

void hash_start(struct hash *hash, enum hash_tag tag)
{
    SHA256_Init(&hash->context);
    hash->bulk_key = nullptr;
    hash->stage[0] = (char)tag;
    hash->staged = 1;
}

void hash_spill(struct hash *hash, struct slice bytes)
{
    SHA256_Update(&hash->context, hash->stage, hash->staged);
    hash->staged = 0;
    if (bytes.size > HASH_STAGE_SIZE / 2)
        SHA256_Update(&hash->context, bytes.data, bytes.size);
    else
        hash_add_raw(hash, bytes);
}

void hash_add_gmac(struct hash *hash, struct slice bytes)
{
    char tag[CIPHER_TAG_SIZE];
    EVP_CIPHER_CTX *context = cipher_start(hash->bulk_key, true);
    cipher_run(context, bytes, nullptr);
    cipher_make_tag(context, tag);
    cipher_end(context);
    hash_add_object(hash, tag, sizeof tag);
}

void hash_add_lower(struct hash *hash, struct slice value)
{
    hash_add_number(hash, value.size);
    while (value.size) {
        char lower[64];
        struct slice piece = slice_first(value, sizeof lower);
        for (size_t i = 0; i < piece.size; i++)
            lower[i] = ascii_lower(piece.data[i]);
        hash_add_raw(hash, (struct slice){lower, piece.size});
        value = slice_after(value, piece.size);
    }
}

void hash_finish(struct hash *hash, void *digest, size_t size)
{
    uint8_t whole[HASH_SIZE];
    SHA256_Update(&hash->context, hash->stage, hash->staged);
    SHA256_Final(whole, &hash->context);
    memcpy(digest, whole, size);
}
