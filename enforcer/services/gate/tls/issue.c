/*
 * This file makes the run's authority and the gate's certificate with OpenSSL. The gate calls it as
 * it starts, without privilege.
 */
#include "enforcer/services/gate/tls/issue.h"

#include <sodium.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/services/gate/tls/library.h"

enum {
    DAY = 24 * 60 * 60,
    DAYS_VALID = 824 /* a held sandbox may live long, and some clients refuse more */
};

typedef LIST(const char *) name_list;

struct holder {
    X509 *certificate;
    EVP_PKEY *key;
};

static void add_name(name_list *names, const char *name)
{
    FOR_EACH(known, *names)
        if (strcmp(*known, name) == 0)
            return;
    *PUSH(*names) = name;
}

/* A critical extension in OpenSSL's notation, with one item for each inspected name. */
static char *list_names(const struct policy *policy, const char *prefix)
{
    name_list names = {0};
    FOR_EACH(rule, policy->requests)
        add_name(&names, policy_text(policy, rule->name));
    FOR_EACH(rule, policy->secrets)
        add_name(&names, policy_text(policy, rule->name));
    char *list = format_text("critical");
    FOR_EACH(name, names) {
        FREEING char *const before = list;
        list = format_text("%s,%s%s", before, prefix, *name);
    }
    free(names.items);
    return list;
}

/* The subject is random too, since some clients look an issuer up by its name alone. */
static struct holder begin(const char *role)
{
    const struct holder holder = {openssl.X509_new(),
                                  openssl.EVP_PKEY_Q_keygen(NULL, NULL, "EC", "P-256")};
    X509 *certificate = holder.certificate;
    openssl_must(certificate != NULL && holder.key != NULL, "make a key");
    uint64_t serial = 0;
    randombytes_buf(&serial, sizeof(serial));
    FREEING char *const subject = format_text("Ambit %s %016llx", role, (unsigned long long)serial);
    openssl_must(
        openssl.X509_set_version(certificate, X509_VERSION_3) &&
            openssl.ASN1_INTEGER_set_uint64(openssl.X509_get_serialNumber(certificate),
                                            serial | 1) &&
            openssl.X509_NAME_add_entry_by_txt(openssl.X509_get_subject_name(certificate), "CN",
                                               MBSTRING_ASC, (const uint8_t *)subject, -1, -1, 0) &&
            openssl.X509_gmtime_adj(openssl.X509_getm_notBefore(certificate), -DAY) != NULL &&
            openssl.X509_gmtime_adj(openssl.X509_getm_notAfter(certificate), DAYS_VALID * DAY) !=
                NULL &&
            openssl.X509_set_pubkey(certificate, holder.key),
        "make a certificate");
    return holder;
}

/* `extensions` are pairs of name and value, ended by NULL. */
static void sign(X509 *certificate, struct holder issuer, const char *const *extensions)
{
    X509V3_CTX context = {0};
    openssl.X509V3_set_ctx(&context, issuer.certificate, certificate, NULL, NULL, 0);
    openssl_must(openssl.X509_set_issuer_name(certificate,
                                              openssl.X509_get_subject_name(issuer.certificate)),
                 "name a certificate's issuer");
    for (; *extensions != NULL; extensions += 2) {
        X509_EXTENSION *extension =
            openssl.X509V3_EXT_nconf(NULL, &context, extensions[0], extensions[1]);
        openssl_must(extension != NULL && openssl.X509_add_ext(certificate, extension, -1),
                     "add an extension to a certificate");
        openssl.X509_EXTENSION_free(extension);
    }
    openssl_must(openssl.X509_sign(certificate, issuer.key, openssl.EVP_sha256()) > 0,
                 "sign a certificate");
}

/* Of whichever is not NULL. */
static char *pem_of(const X509 *certificate, const EVP_PKEY *key)
{
    BIO *memory = openssl.BIO_new(openssl.BIO_s_mem());
    openssl_must(memory != NULL && (key != NULL ? openssl.PEM_write_bio_PrivateKey(
                                                      memory, key, NULL, NULL, 0, NULL, NULL)
                                                : openssl.PEM_write_bio_X509(memory, certificate)),
                 "write a certificate");
    char *bytes = NULL;
    const long size = openssl.BIO_get_mem_data(memory, &bytes);
    char *text = format_text("%.*s", (int)size, bytes);
    openssl.BIO_free(memory);
    return text;
}

static void destroy(struct holder holder)
{
    openssl.X509_free(holder.certificate);
    openssl.EVP_PKEY_free(holder.key);
}

struct issued issue_certificates(const struct policy *policy)
{
    FREEING char *const permitted = list_names(policy, "permitted;DNS:");
    FREEING char *const names = list_names(policy, "DNS:");
    const struct holder authority = begin("run");
    const struct holder gate = begin("gate");
    /* clang-format off */
    sign(authority.certificate, authority, (const char *[]){
        "basicConstraints", "critical,CA:TRUE,pathlen:0",
        "keyUsage", "critical,keyCertSign",
        "subjectKeyIdentifier", "hash",
        "nameConstraints", permitted,
        NULL});
    sign(gate.certificate, authority, (const char *[]){
        "basicConstraints", "critical,CA:FALSE",
        "keyUsage", "critical,digitalSignature",
        "extendedKeyUsage", "serverAuth",
        "subjectKeyIdentifier", "hash",
        "authorityKeyIdentifier", "keyid:always",
        "subjectAltName", names,
        NULL});
    /* clang-format on */
    const struct issued issued = {pem_of(authority.certificate, NULL),
                                  pem_of(gate.certificate, NULL), pem_of(NULL, gate.key)};
    destroy(authority);
    destroy(gate);
    return issued;
}
