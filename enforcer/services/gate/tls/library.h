/*
 * This module loads the host's OpenSSL, and only when the policy inspects a host: linking it would
 * slow every other policy's first connection. Call it as `openssl.SSL_new(...)`, which works for
 * its macros too. The gate calls it as it starts, without privilege.
 */
#pragma once

#include <openssl/err.h>
#include <openssl/ssl.h>
#include <openssl/x509v3.h>
#include <stdbool.h>

/* clang-format off */
#define OPENSSL_FUNCTIONS(F) \
    F(ASN1_INTEGER_set_uint64) F(BIO_ctrl) F(BIO_free) F(BIO_new) F(BIO_new_mem_buf) F(BIO_s_mem) \
    F(ERR_clear_error) F(ERR_peek_error) F(ERR_reason_error_string) F(EVP_PKEY_Q_keygen) \
    F(EVP_PKEY_free) F(EVP_sha256) F(PEM_read_bio_PrivateKey) F(PEM_read_bio_X509_AUX) \
    F(PEM_write_bio_PrivateKey) F(PEM_write_bio_X509) \
    F(SSL_CTX_callback_ctrl) F(SSL_CTX_ctrl) F(SSL_CTX_new) \
    F(SSL_CTX_set_alpn_protos) F(SSL_CTX_set_alpn_select_cb) F(SSL_CTX_set_cert_verify_callback) \
    F(SSL_CTX_set_default_verify_dir) F(SSL_CTX_set_num_tickets) F(SSL_CTX_set_options) \
    F(SSL_CTX_set_verify) F(SSL_CTX_use_PrivateKey) F(SSL_CTX_use_certificate) \
    F(SSL_ctrl) F(SSL_do_handshake) F(SSL_free) F(SSL_get_error) F(SSL_get_ex_data) \
    F(SSL_get_servername) F(SSL_get_verify_result) F(SSL_has_pending) F(SSL_new) F(SSL_read) \
    F(SSL_select_next_proto) F(SSL_set1_host) F(SSL_set_accept_state) F(SSL_set_connect_state) \
    F(SSL_set_ex_data) F(SSL_set_fd) F(SSL_set_hostflags) F(SSL_shutdown) F(SSL_write) \
    F(TLS_client_method) F(TLS_server_method) F(X509V3_EXT_nconf) F(X509V3_set_ctx) \
    F(X509_EXTENSION_free) F(X509_NAME_add_entry_by_txt) F(X509_STORE_CTX_free) \
    F(X509_STORE_CTX_get0_cert) F(X509_STORE_CTX_get0_store) F(X509_STORE_CTX_get0_untrusted) \
    F(X509_STORE_CTX_init) F(X509_STORE_CTX_new) F(X509_STORE_add_cert) F(X509_add_ext) \
    F(X509_free) F(X509_get_serialNumber) F(X509_get_subject_name) F(X509_getm_notAfter) \
    F(X509_getm_notBefore) F(X509_gmtime_adj) F(X509_new) F(X509_set_issuer_name) \
    F(X509_set_pubkey) F(X509_set_version) F(X509_sign) F(X509_verify_cert) \
    F(X509_verify_cert_error_string)
/* clang-format on */

struct openssl {
#define MEMBER(name) __typeof__(name) *name;
    OPENSSL_FUNCTIONS(MEMBER)
#undef MEMBER
};

extern struct openssl openssl;

/* Call it before the gate is confined. Ends the process if it fails. */
void openssl_load(void);

/* Ends the process with "cannot ACTION: REASON", unless `succeeded`. */
void openssl_must(bool succeeded, const char *action);

/* The reason for this thread's oldest error, as a static phrase. */
const char *openssl_reason(void);
