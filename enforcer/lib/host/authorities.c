/*
 * This file finds the host's bundles of authorities, and converts certificates to and from PEM. The
 * planner and the `prepare` service call it, with the caller's rights over files.
 */
#include "enforcer/lib/host/authorities.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sodium/utils.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "enforcer/lib/base/system.h"

#define HASHED_DIRECTORY "/etc/ssl/certs"
#define BEGIN "-----BEGIN "
#define END "-----END "

enum {
    LONGEST_FILE = 16 << 20,
    PEM_LINE = 64,
    HASH_DIGITS = 8
};

const char *const authority_bundles[] = {
    "/etc/ssl/certs/ca-certificates.crt",
    "/etc/pki/tls/certs/ca-bundle.crt",
    "/etc/pki/tls/cert.pem",
    "/etc/ssl/ca-bundle.pem",
    "/etc/ssl/cert.pem",
    "/etc/pki/ca-trust/extracted/pem/tls-ca-bundle.pem",
    "/etc/ca-certificates/extracted/tls-ca-bundle.pem",
    "/var/lib/ca-certificates/ca-bundle.pem",
    "/etc/ssl/certs/ca-bundle.crt",
    "/etc/pki/tls/cacert.pem",
    NULL,
};

const struct trust_variable trust_variables[TRUST_VARIABLES] = {
    {"SSL_CERT_FILE", .always = true},
    {.name = "CURL_CA_BUNDLE"},
    {.name = "REQUESTS_CA_BUNDLE"},
    {.name = "GIT_SSL_CAINFO"},
    {.name = "PIP_CERT"},
    {.name = "AWS_CA_BUNDLE"},
    {.name = "CARGO_HTTP_CAINFO"},
    {"NODE_EXTRA_CA_CERTS", .adds = true, .always = true},
    {"DENO_CERT", .adds = true},
};

const struct variable *trust_variable_rule(const struct policy *policy,
                                           const struct trust_variable *variable)
{
    FOR_EACH(rule, policy->variables)
        if (strcmp(policy_text(policy, rule->name), variable->name) == 0)
            return rule;
    return NULL;
}

const char *trust_variable_path(const struct policy *policy, const struct trust_variable *variable)
{
    const struct variable *rule = trust_variable_rule(policy, variable);
    const bool counts = variable->always || (rule != NULL && rule->kind == VARIABLE_PASS);
    const char *path = counts ? getenv(variable->name) : NULL;
    return path != NULL && *path != '\0' ? path : NULL;
}

static const char *label_of(bool has_trust_settings)
{
    return has_trust_settings ? "TRUSTED CERTIFICATE-----" : "CERTIFICATE-----";
}

static bool skip(const char **text, const char *word)
{
    const bool found = strncmp(*text, word, strlen(word)) == 0;
    *text += found ? strlen(word) : 0;
    return found;
}

bool certificate_next(const char **text, struct certificate *certificate)
{
    for (const char *next; (next = strstr(*text, BEGIN)) != NULL;) {
        *text = next + strlen(BEGIN);
        certificate->has_trust_settings = skip(text, label_of(true));
        if (!certificate->has_trust_settings && !skip(text, label_of(false)))
            continue;
        const size_t length = strcspn(*text, "-");
        certificate->der = allocate(length + 1);
        if (strncmp(*text + length, END, strlen(END)) == 0 &&
            sodium_base642bin(certificate->der, length, *text, length, " \t\r\n",
                              &certificate->size, NULL, sodium_base64_VARIANT_ORIGINAL) == 0 &&
            certificate->size > 0)
            return true;
        free(certificate->der);
    }
    return false;
}

char *certificate_base64(const struct certificate *certificate)
{
    const size_t room =
        sodium_base64_encoded_len(certificate->size, sodium_base64_VARIANT_ORIGINAL);
    return sodium_bin2base64(allocate(room), room, certificate->der, certificate->size,
                             sodium_base64_VARIANT_ORIGINAL);
}

char *certificate_pem(const struct certificate *certificate)
{
    FREEING char *const digits = certificate_base64(certificate);
    const size_t length = strlen(digits);
    FREEING char *const lines = allocate(length + length / PEM_LINE + 2);
    char *end = lines;
    for (size_t i = 0; i < length; i += PEM_LINE) {
        end = mempcpy(end, digits + i, MIN(length - i, PEM_LINE));
        *end++ = '\n';
    }
    const char *label = label_of(certificate->has_trust_settings);
    return format_text(BEGIN "%s\n%s" END "%s\n", label, lines, label);
}

void pem_append(char **text, const char *more)
{
    FREEING char *const before = *text;
    const size_t length = strlen(before);
    const bool mid_line = length > 0 && before[length - 1] != '\n' && *more != '\0';
    *text = allocate(length + strlen(more) + 2);
    stpcpy(stpcpy(stpcpy(*text, before), mid_line ? "\n" : ""), more);
}

/* It never waits, as it would for a pipe. Returns NULL with errno set. */
static char *read_regular(int directory, const char *path)
{
    CLOSING const int file = openat(directory, path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY);
    struct stat status;
    size_t size = 0;
    if (file < 0 || fstat(file, &status) < 0)
        return NULL;
    if (S_ISREG(status.st_mode))
        return read_all(file, LONGEST_FILE, &size);
    errno = S_ISDIR(status.st_mode) ? EISDIR : ESPIPE;
    return NULL;
}

/* OpenSSL looks an authority up as HASH.N, and trusts no other file of the directory. */
static int is_hashed(const struct dirent *entry)
{
    const char *name = entry->d_name;
    return strspn(name, "0123456789abcdef") == HASH_DIGITS && name[HASH_DIGITS] == '.' &&
           strspn(name + HASH_DIGITS + 1, "0123456789") > 0;
}

static char *read_hashed(const char *path)
{
    CLOSING const int directory = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    FREEING struct dirent **entries = NULL;
    const int count = scandir(path, &entries, is_hashed, alphasort);
    char *all = count < 0 ? NULL : allocate(1);
    for (int i = 0; i < count; i++) {
        FREEING char *const text = read_regular(directory, entries[i]->d_name);
        if (text != NULL)
            pem_append(&all, text);
        free(entries[i]);
    }
    return all;
}

char *authorities_at(const char *path, const char **fault)
{
    FREEING char *text = read_regular(AT_FDCWD, path);
    if (text == NULL && errno == EISDIR)
        text = read_hashed(path);
    *fault = NULL;
    if (text == NULL)
        *fault = errno == ESPIPE ? "it is not a regular file" : strerror(errno);

    char *clean = allocate(1);
    struct certificate certificate;
    for (const char *rest = text; rest != NULL && certificate_next(&rest, &certificate);) {
        FREEING char *const pem = certificate_pem(&certificate);
        pem_append(&clean, pem);
        free(certificate.der);
    }
    if (text != NULL && *clean == '\0')
        *fault = "it holds no certificate in PEM";
    return clean;
}

char *authorities_of_system(void)
{
    for (const char *const *path = authority_bundles; *path != NULL; path++) {
        char *text = read_regular(AT_FDCWD, *path);
        if (text != NULL && strstr(text, BEGIN) != NULL)
            return text;
        free(text);
    }
    const char *fault = NULL;
    return authorities_at(HASHED_DIRECTORY, &fault);
}
