/* OpenSSL contexts, TLS 1.2 and later. Release them with SSL_CTX_free(). */
#pragma once

#include "base/error.h"

#include <openssl/ssl.h>

/* With `client_ca_file`, which may be null, clients must show a certificate that it vouches for. */
SSL_CTX *tls_server_context(const char *cert_file, const char *key_file, const char *client_ca_file,
                            struct error *error);

/* A server that lets the client choose HTTP/1.1 by ALPN, and HTTP/2 too if `offers_http2`. */
SSL *tls_server_new(SSL_CTX *context, bool offers_http2);

/* Trusts `ca_file`, or the system's authorities if that is null. */
SSL_CTX *tls_client_context(const char *ca_file, struct error *error);

/* A client that sends `host` as SNI and accepts only a certificate for it. */
SSL *tls_client_new(SSL_CTX *context, const char *host);

/* Has a client ask for HTTP/2 by ALPN. */
void tls_offer_h2(SSL *ssl);

/* After the handshake: whether ALPN settled on HTTP/2. */
bool tls_chose_http2(const SSL *ssl);

/* Why the last call on `ssl` failed, as a static string. Empties OpenSSL's error queue. */
const char *tls_failure(const SSL *ssl);
