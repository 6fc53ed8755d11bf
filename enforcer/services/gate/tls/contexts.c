/*
 * This file configures OpenSSL for both sides of an inspected connection, and verifies servers. It
 * runs in the gate, which has no privilege.
 */
#include "enforcer/services/gate/tls/contexts.h"

#include <string.h>

#include "enforcer/services/gate/gate.h"

/* As ALPN lists them. Without `h2` among them, clients fall back. */
#define HTTP_1_1 "\x08http/1.1"
#define HTTP_1_0 "\x08http/1.0"

static SSL_CTX *inward;
static SSL_CTX *outward;
static const char *unread_bundle;

static SSL_CTX *new_context(const SSL_METHOD *method)
{
    SSL_CTX *context = openssl.SSL_CTX_new(method);
    openssl_must(context != NULL, "set TLS up");
    if (openssl.SSL_CTX_get_min_proto_version(context) < TLS1_2_VERSION)
        openssl_must(openssl.SSL_CTX_set_min_proto_version(context, TLS1_2_VERSION),
                     "require TLS 1.2");
    openssl.SSL_CTX_set_options(context, SSL_OP_NO_RENEGOTIATION | SSL_OP_NO_TICKET);
    openssl.SSL_CTX_set_session_cache_mode(context, SSL_SESS_CACHE_OFF);
    openssl.SSL_CTX_set_mode(context, SSL_MODE_ACCEPT_MOVING_WRITE_BUFFER |
                                          SSL_MODE_RELEASE_BUFFERS | SSL_MODE_NO_AUTO_CHAIN);
    openssl.SSL_CTX_set_read_ahead(context, 1);
    return context;
}

static int on_server_name(SSL *ssl, int *alert, void *argument UNUSED)
{
    const char *name = openssl.SSL_get_servername(ssl, TLSEXT_NAMETYPE_host_name);
    name = name != NULL ? name : "";
    if (inspector_check_claim(openssl.SSL_get_ex_data(ssl, 0), name, strlen(name)))
        return SSL_TLSEXT_ERR_OK;
    *alert = SSL_AD_UNRECOGNIZED_NAME;
    return SSL_TLSEXT_ERR_ALERT_FATAL;
}

static int on_protocols(SSL *ssl UNUSED, const uint8_t **chosen, uint8_t *chosen_size,
                        const uint8_t *offered, unsigned offered_size, void *argument UNUSED)
{
    static const uint8_t spoken[] = HTTP_1_1 HTTP_1_0;
    const int result = openssl.SSL_select_next_proto((uint8_t **)chosen, chosen_size, spoken,
                                                     sizeof(spoken) - 1, offered, offered_size);
    return result == OPENSSL_NPN_NEGOTIATED ? SSL_TLSEXT_ERR_OK : SSL_TLSEXT_ERR_ALERT_FATAL;
}

static BIO *reader_of(const char *text)
{
    BIO *reader = openssl.BIO_new_mem_buf(text, -1);
    openssl_must(reader != NULL, "read a certificate");
    return reader;
}

static void start_inward(const char *certificate_text, const char *key_text)
{
    BIO *const readers[] = {reader_of(certificate_text), reader_of(key_text)};
    X509 *certificate = openssl.PEM_read_bio_X509_AUX(readers[0], NULL, NULL, NULL);
    EVP_PKEY *key = openssl.PEM_read_bio_PrivateKey(readers[1], NULL, NULL, NULL);
    inward = new_context(openssl.TLS_server_method());
    openssl_must(certificate != NULL && key != NULL &&
                     openssl.SSL_CTX_use_certificate(inward, certificate) &&
                     openssl.SSL_CTX_use_PrivateKey(inward, key),
                 "use the run's certificate");
    openssl.SSL_CTX_set_num_tickets(inward, 0);
    openssl.SSL_CTX_set_tlsext_servername_callback(inward, on_server_name);
    openssl.SSL_CTX_set_alpn_select_cb(inward, on_protocols, NULL);
    openssl.X509_free(certificate);
    openssl.EVP_PKEY_free(key);
    for (size_t i = 0; i < COUNT_OF(readers); i++)
        openssl.BIO_free(readers[i]);
}

static bool leads_to_known_authority(X509_STORE_CTX *chain)
{
    X509_STORE_CTX *trial = openssl.X509_STORE_CTX_new();
    const bool known = trial != NULL &&
                       openssl.X509_STORE_CTX_init(trial, openssl.X509_STORE_CTX_get0_store(chain),
                                                   openssl.X509_STORE_CTX_get0_cert(chain),
                                                   openssl.X509_STORE_CTX_get0_untrusted(chain)) &&
                       openssl.X509_verify_cert(trial) > 0;
    openssl.X509_STORE_CTX_free(trial);
    return known;
}

static void read_bundle(X509_STORE *store)
{
    BIO *reader = reader_of(unread_bundle);
    for (X509 *authority = NULL;
         (authority = openssl.PEM_read_bio_X509_AUX(reader, NULL, NULL, NULL)) != NULL;) {
        openssl.X509_STORE_add_cert(store, authority);
        openssl.X509_free(authority);
    }
    openssl.BIO_free(reader);
    unread_bundle = NULL;
}

/* Parsing a whole bundle is slow, so it waits until the hashed directory lacks an authority. */
static int on_chain(X509_STORE_CTX *chain, void *argument UNUSED)
{
    if (unread_bundle != NULL && !leads_to_known_authority(chain))
        read_bundle(openssl.X509_STORE_CTX_get0_store(chain));
    openssl.ERR_clear_error();
    return openssl.X509_verify_cert(chain) > 0;
}

static void start_outward(const char *trusted)
{
    unread_bundle = trusted;
    outward = new_context(openssl.TLS_client_method());
    openssl.SSL_CTX_set_verify(outward, SSL_VERIFY_PEER, NULL);
    openssl.SSL_CTX_set_cert_verify_callback(outward, on_chain, NULL);
    openssl_must(openssl.SSL_CTX_set_default_verify_dir(outward) &&
                     openssl.SSL_CTX_set_alpn_protos(outward, (const uint8_t *)HTTP_1_1,
                                                     sizeof(HTTP_1_1) - 1) == 0,
                 "use the host's certificate authorities");
}

void contexts_start(const char *certificate, const char *key, const char *trusted)
{
    start_inward(certificate, key);
    start_outward(trusted);
}

SSL *context_accept(struct inspector *inspector)
{
    SSL *ssl = openssl.SSL_new(inward);
    if (ssl == NULL || !openssl.SSL_set_ex_data(ssl, 0, inspector)) {
        openssl.SSL_free(ssl);
        return NULL;
    }
    openssl.SSL_set_accept_state(ssl);
    return ssl;
}

SSL *context_connect(const char *name)
{
    SSL *ssl = openssl.SSL_new(outward);
    if (ssl == NULL || !openssl.SSL_set_tlsext_host_name(ssl, name) ||
        !openssl.SSL_set1_host(ssl, name)) {
        openssl.SSL_free(ssl);
        return NULL;
    }
    openssl.SSL_set_hostflags(ssl, X509_CHECK_FLAG_NO_PARTIAL_WILDCARDS |
                                       X509_CHECK_FLAG_NEVER_CHECK_SUBJECT);
    openssl.SSL_set_connect_state(ssl);
    return ssl;
}
