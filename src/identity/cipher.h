/* AES-256-GCM contexts, for sealing and for GMAC. Making one costs as much as sealing a small
 * response, so each thread keeps one. */
#pragma once

#include "identity/hash.h"

#include <openssl/evp.h>

enum {
    CIPHER_TAG_SIZE = 16
};

/* The nonce is always zero, so a key must encrypt only one text. */
EVP_CIPHER_CTX *cipher_start(const struct sha256 *key, bool encrypts);

/* Writes as many bytes to `out`. With `out` null, they only count for the tag. */
void cipher_run(EVP_CIPHER_CTX *context, struct slice in, char *out);

/* Each is the last step before cipher_end(): one for encrypting, the other for decrypting. */
void cipher_make_tag(EVP_CIPHER_CTX *context, char tag[CIPHER_TAG_SIZE]);
bool cipher_check_tag(EVP_CIPHER_CTX *context, const char tag[CIPHER_TAG_SIZE]);

/* Takes null too. */
void cipher_end(EVP_CIPHER_CTX *context);
