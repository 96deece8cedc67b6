#include "identity/cipher.h"

#include "base/invariant.h"
#include "base/memory.h"

#include <pthread.h>

enum {
    NONCE_SIZE = 12
};

static EVP_CIPHER *cipher;
static pthread_key_t spare_context;

static void free_context(void *context)
{
    EVP_CIPHER_CTX_free(context);
}

static void fetch_cipher(void)
{
    int status = pthread_key_create(&spare_context, free_context);
    INVARIANT(status == 0, "no key is left for thread-specific data");
    cipher = memory_check(EVP_CIPHER_fetch(nullptr, "AES-256-GCM", nullptr));
}

/* With a cipher at hand, OpenSSL fails only for lack of memory. */
static void check(int succeeded)
{
    memory_check(succeeded ? cipher : nullptr);
}

EVP_CIPHER_CTX *cipher_start(const struct sha256 *key, bool encrypts)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static const uint8_t nonce[NONCE_SIZE];
    pthread_once(&once, fetch_cipher);

    EVP_CIPHER_CTX *spare = pthread_getspecific(spare_context);
    pthread_setspecific(spare_context, nullptr);
    EVP_CIPHER_CTX *context = spare ? spare : memory_check(EVP_CIPHER_CTX_new());
    check(EVP_CipherInit_ex2(context, spare ? nullptr : cipher, key->bytes, nonce, encrypts,
                             nullptr));
    return context;
}

void cipher_run(EVP_CIPHER_CTX *context, struct slice in, char *out)
{
    int size;
    if (in.size)
        check(EVP_CipherUpdate(context, (uint8_t *)out, &size, (const uint8_t *)in.data,
                               (int)in.size));
}

/* GCM has no bytes left to write. */
static int finish(EVP_CIPHER_CTX *context)
{
    uint8_t nothing[1];
    int size;
    return EVP_CipherFinal_ex(context, nothing, &size);
}

void cipher_make_tag(EVP_CIPHER_CTX *context, char tag[CIPHER_TAG_SIZE])
{
    check(finish(context));
    check(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, CIPHER_TAG_SIZE, tag));
}

bool cipher_check_tag(EVP_CIPHER_CTX *context, const char tag[CIPHER_TAG_SIZE])
{
    check(EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, CIPHER_TAG_SIZE, (void *)tag));
    return finish(context) > 0;
}

void cipher_end(EVP_CIPHER_CTX *context)
{
    if (context &&
        (pthread_getspecific(spare_context) || pthread_setspecific(spare_context, context)))
        EVP_CIPHER_CTX_free(context);
}
