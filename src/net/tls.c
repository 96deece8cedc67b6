#include "net/tls.h"

#include "base/memory.h"

#include <errno.h>
#include <openssl/err.h>
#include <openssl/x509v3.h>
#include <string.h>

static const char *take_queued_reason(void)
{
    unsigned long code = ERR_peek_error();
    ERR_clear_error();
    if (ERR_SYSTEM_ERROR(code))
        return strerror(ERR_GET_REASON(code));
    return code ? ERR_reason_error_string(code) : nullptr;
}

const char *tls_failure(const SSL *ssl)
{
    int system_error = errno;
    const char *reason = take_queued_reason();
    long verdict = SSL_get_verify_result(ssl);
    if (verdict != X509_V_OK)
        return X509_verify_cert_error_string(verdict);
    if (reason)
        return reason;
    return system_error ? strerror(system_error) : "the peer closed the TLS connection";
}

static SSL_CTX *fail(SSL_CTX *context, const char *what, const char *file, struct error *error)
{
    const char *reason = take_queued_reason();
    error_set(error, "cannot load the %s from %s: %s", what, file, reason ? reason : "not valid");
    SSL_CTX_free(context);
    return nullptr;
}

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = memory_check(SSL_CTX_new(method));
    SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION);
    SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION);
    SSL_CTX_set_mode(context, SSL_MODE_ENABLE_PARTIAL_WRITE | SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                  SSL_MODE_RELEASE_BUFFERS);
    SSL_CTX_set_read_ahead(context, 1);
    /* An encrypted key must fail, not ask for its passphrase on a terminal. */
    SSL_CTX_set_default_passwd_cb_userdata(context, "");
    return context;
}

/* OpenSSL decodes an authority's extensions at its first use, behind atomics that ThreadSanitizer
 * cannot see. Done here, no two workers meet there. */
static bool load_authorities(SSL_CTX *context, const char *file)
{
    if (!SSL_CTX_load_verify_file(context, file))
        return false;
    STACK_OF(X509_OBJECT) *objects = X509_STORE_get0_objects(SSL_CTX_get_cert_store(context));
    for (int i = 0; i < sk_X509_OBJECT_num(objects); i++) {
        X509 *authority = X509_OBJECT_get0_X509(sk_X509_OBJECT_value(objects, i));
        if (authority)
            X509_check_purpose(authority, -1, 0);
    }
    return true;
}

/* The connection's data is our list, in order of preference, with a length before each name. */
static int choose_protocol(SSL *ssl, const unsigned char **chosen, unsigned char *chosen_size,
                           const unsigned char *asked, unsigned asked_size, void *)
{
    const char *ours = SSL_get_app_data(ssl);
    int status =
        SSL_select_next_proto((unsigned char **)chosen, chosen_size, (const unsigned char *)ours,
                              (unsigned)strlen(ours), asked, asked_size);
    return status == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_NOACK;
}

SSL_CTX *tls_server_context(const char *cert_file, const char *key_file, const char *client_ca_file,
                            struct error *error)
{
    static const unsigned char session_context[] = "idemproxy";
    SSL_CTX *context = new_context(TLS_server_method());
    /* Requests carry their own length, so a client's bare half-close cuts nothing short. */
    SSL_CTX_set_options(context, SSL_OP_IGNORE_UNEXPECTED_EOF);
    SSL_CTX_set_session_id_context(context, session_context, sizeof session_context);
    SSL_CTX_set_alpn_select_cb(context, choose_protocol, nullptr);

    if (!SSL_CTX_use_certificate_chain_file(context, cert_file))
        return fail(context, "certificate", cert_file, error);
    if (!SSL_CTX_use_PrivateKey_file(context, key_file, SSL_FILETYPE_PEM) ||
        !SSL_CTX_check_private_key(context))
        return fail(context, "certificate's private key", key_file, error);
    if (client_ca_file) {
        if (!load_authorities(context, client_ca_file))
            return fail(context, "authorities", client_ca_file, error);
        SSL_CTX_set_client_CA_list(context, SSL_load_client_CA_file(client_ca_file));
        SSL_CTX_set_verify(context, SSL_VERIFY_PEER | SSL_VERIFY_FAIL_IF_NO_PEER_CERT, nullptr);
    }
    return context;
}

SSL *tls_server_new(SSL_CTX *context, bool offers_http2)
{
    SSL *ssl = memory_check(SSL_new(context));
    const char *protocols = offers_http2 ? "\2h2\10http/1.1" : "\10http/1.1";
    memory_check(SSL_set_app_data(ssl, protocols) ? ssl : nullptr);
    SSL_set_accept_state(ssl);
    return ssl;
}

SSL_CTX *tls_client_context(const char *ca_file, struct error *error)
{
    SSL_CTX *context = new_context(TLS_client_method());
    SSL_CTX_set_verify(context, SSL_VERIFY_PEER, nullptr);
    if (ca_file ? !load_authorities(context, ca_file) : !SSL_CTX_set_default_verify_paths(context))
        return fail(context, "authorities", ca_file ? ca_file : "the system", error);
    return context;
}

SSL *tls_client_new(SSL_CTX *context, const char *host)
{
    SSL *ssl = memory_check(SSL_new(context));
    SSL_set_connect_state(ssl);
    SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS);
    /* SNI is for names only. */
    if (!X509_VERIFY_PARAM_set1_ip_asc(SSL_get0_param(ssl), host))
        memory_check(SSL_set1_host(ssl, host) && SSL_set_tlsext_host_name(ssl, host) ? ssl
                                                                                     : nullptr);
    ERR_clear_error();
    return ssl;
}

void tls_offer_h2(SSL *ssl)
{
    static const unsigned char protocols[] = {2, 'h', '2'};
    memory_check(SSL_set_alpn_protos(ssl, protocols, sizeof protocols) == 0 ? ssl : nullptr);
}

bool tls_chose_http2(const SSL *ssl)
{
    const unsigned char *name;
    unsigned size;
    SSL_get0_alpn_selected(ssl, &name, &size);
    return size == 2 && memcmp(name, "h2", size) == 0;
}
