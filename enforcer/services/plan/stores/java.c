/*
 * This file generates the trust stores for Java. Java reads no PEM, and a variable that named
 * another store would make every JVM print a line. So each runtime's own store is covered by a copy
 * that has the run's authority too. The planner calls it with the caller's right to read files, and
 * `ambit` with its user's.
 *
 * The copy is in the JKS format, which every release reads: a magic number, a version, a count, the
 * entries, and a SHA-1 digest that is keyed with the store's password. Numbers are big-endian.
 */
#include <dirent.h>
#include <fcntl.h>
#include <sha1.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/authorities.h"
#include "enforcer/services/plan/pool.h"
#include "enforcer/services/plan/stores/stores.h"

#define RUNTIMES "/usr/lib/jvm"
#define JKS_START "\xfe\xed\xfe\xed\0\0\0\2"
/* The password of every runtime's store, `changeit`, in UTF-16, and the format's fixed salt. */
#define JKS_KEY "\0c\0h\0a\0n\0g\0e\0i\0tMighty Aphrodite"
/* The object identifiers of PKCS #12 for an X.509 certificate, and for an encrypted part. */
#define PKCS12_CERTIFICATE "\x06\x0a\x2a\x86\x48\x86\xf7\x0d\x01\x09\x16\x01"
#define PKCS12_ENCRYPTED "\x06\x09\x2a\x86\x48\x86\xf7\x0d\x01\x07\x06"
#define SIZE_OF(literal) (sizeof(literal) - 1)

enum {
    JKS_HEADER_SIZE = SIZE_OF(JKS_START) + 4,
    JKS_TRUSTED_ENTRY = 2,
    LONGEST_STORE = 16 << 20,
    DER_EXPLICIT = 0xa0,
    DER_OCTETS = 0x04,
    DER_LONG_LENGTH = 0x80,
};

struct keystore {
    FILE *stream;
    char *bytes;
    size_t size;
    uint32_t count;
};

static void put_number(struct keystore *store, uint64_t number, int size)
{
    while (size-- > 0)
        (void)fputc((uint8_t)(number >> 8 * size), store->stream);
}

static void put_bytes(struct keystore *store, const void *bytes, size_t size, int length_size)
{
    put_number(store, size, length_size);
    (void)fwrite(bytes, 1, size, store->stream);
}

static void put_certificate(struct keystore *store, const uint8_t *der, size_t size)
{
    FREEING char *const alias = format_text("ambit-%u", ++store->count);
    put_number(store, JKS_TRUSTED_ENTRY, 4);
    put_bytes(store, alias, strlen(alias), 2);
    put_number(store, 0, 8); /* the date */
    put_bytes(store, "X.509", SIZE_OF("X.509"), 2);
    put_bytes(store, der, size, 4);
}

static void put_pem(struct keystore *store, const char *text)
{
    for (struct certificate certificate; certificate_next(&text, &certificate);) {
        if (!certificate.has_trust_settings)
            put_certificate(store, certificate.der, certificate.size);
        free(certificate.der);
    }
}

static void digest_of(const void *bytes, size_t size, uint8_t digest[SHA1_DIGEST_LENGTH])
{
    SHA1_CTX context;
    SHA1Init(&context);
    SHA1Update(&context, (const uint8_t *)JKS_KEY, SIZE_OF(JKS_KEY));
    SHA1Update(&context, bytes, size);
    SHA1Final(digest, &context);
}

static void keystore_open(struct keystore *store)
{
    *store = (struct keystore){0};
    store->stream = open_memstream(&store->bytes, &store->size);
    if (store->stream == NULL)
        fail("out of memory");
    put_bytes(store, JKS_START, SIZE_OF(JKS_START), 0);
    put_number(store, 0, 4);
}

/* Afterwards `bytes` is the whole store, and the caller's to free. */
static void keystore_close(struct keystore *store)
{
    uint8_t digest[SHA1_DIGEST_LENGTH] = {0};
    put_bytes(store, digest, sizeof(digest), 0);
    if (ferror(store->stream) || fclose(store->stream) != 0)
        fail("out of memory");
    const uint32_t count = htobe32(store->count);
    memcpy(store->bytes + SIZE_OF(JKS_START), &count, sizeof(count));
    const size_t end = store->size - sizeof(digest);
    digest_of(store->bytes, end, (uint8_t *)store->bytes + end);
}

/* A store with another password is not taken, since its copy would fail that password's check. */
static bool take_jks(struct keystore *store, const uint8_t *bytes, size_t size)
{
    uint8_t digest[SHA1_DIGEST_LENGTH];
    if (size < JKS_HEADER_SIZE + sizeof(digest) ||
        memcmp(bytes, JKS_START, SIZE_OF(JKS_START)) != 0)
        return false;
    const size_t end = size - sizeof(digest);
    digest_of(bytes, end, digest);
    if (memcmp(digest, bytes + end, sizeof(digest)) != 0)
        return false;
    memcpy(&store->count, bytes + SIZE_OF(JKS_START), sizeof(store->count));
    store->count = be32toh(store->count);
    put_bytes(store, bytes + JKS_HEADER_SIZE, end - JKS_HEADER_SIZE, 0);
    return true;
}

/* Steps into a DER value with this tag, and returns its length; 0 if there is no such value. */
static size_t enter(const uint8_t **next, const uint8_t *end, uint8_t tag)
{
    if (end - *next < 2 || *(*next)++ != tag)
        return 0;
    size_t length = *(*next)++;
    if (length & DER_LONG_LENGTH) {
        size_t digits = length - DER_LONG_LENGTH;
        if (digits > 3 || digits > (size_t)(end - *next))
            return 0;
        for (length = 0; digits > 0; digits--)
            length = length << 8 | *(*next)++;
    }
    return length <= (size_t)(end - *next) ? length : 0;
}

/* Since Java 18, a runtime's own store is PKCS #12 with no password and nothing encrypted. */
static bool take_pkcs12(struct keystore *store, const uint8_t *next, size_t size)
{
    const uint8_t *const end = next + size;
    if (memmem(next, size, PKCS12_ENCRYPTED, SIZE_OF(PKCS12_ENCRYPTED)) != NULL)
        return false;
    while ((next = memmem(next, (size_t)(end - next), PKCS12_CERTIFICATE,
                          SIZE_OF(PKCS12_CERTIFICATE))) != NULL) {
        next += SIZE_OF(PKCS12_CERTIFICATE);
        const size_t length = enter(&next, end, DER_EXPLICIT) ? enter(&next, end, DER_OCTETS) : 0;
        if (length == 0)
            return false;
        put_certificate(store, next, length);
        next += length;
    }
    return store->count > 0;
}

/* The copy can be read by all, and cannot be written, so the store must be like that already. */
static void cover_store(struct stores *stores, const struct resolved_path *resolved)
{
    if (!stores_may_replace(stores, resolved) || !(resolved->mode & S_IROTH) ||
        match_path(&stores->view->grants, resolved->path).writable)
        return;
    CLOSING const int file = open(resolved->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOFOLLOW);
    size_t size = 0;
    FREEING uint8_t *const bytes =
        file < 0 ? NULL : (uint8_t *)read_all(file, LONGEST_STORE, &size);
    if (bytes == NULL)
        return;
    struct keystore store;
    keystore_open(&store);
    const bool known = take_jks(&store, bytes, size) || take_pkcs12(&store, bytes, size);
    put_pem(&store, stores->additions);
    keystore_close(&store);
    if (known)
        stores_add_file(stores, resolved->path, store.bytes, store.size, resolved);
    free(store.bytes);
}

/* If `name` in `directory` is a `java` that may run, covers the stores of its runtime. */
static void cover_runtime(struct stores *stores, const char *directory, const char *name)
{
    static const char *const names[] = {"lib/security/jssecacerts", "lib/security/cacerts",
                                        "jre/lib/security/jssecacerts", "jre/lib/security/cacerts"};
    const struct resolved_path java = walk(NULL, pool_join(directory, name, strlen(name)));
    if (java.error != 0 || !match_path(&stores->view->grants, java.path).runnable)
        return;
    const struct resolved_path home = walk(NULL, parent_of(parent_of(java.path)));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const struct resolved_path resolved = walk(&home, names[i]);
        cover_store(stores, &resolved);
    }
}

static void cover_installed(struct stores *stores)
{
    const char *directory = roots_walk_rule(&stores->view->roots, RUNTIMES).path;
    DIR *runtimes = opendir(directory);
    if (runtimes == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(runtimes)) != NULL;)
        if (entry->d_name[0] != '.')
            cover_runtime(stores, pool_join(directory, entry->d_name, strlen(entry->d_name)),
                          "bin/java");
    closedir(runtimes);
}

/* Any directory of commands may hold a runtime, now or later in the run. */
static bool may_run_java(const struct view *view)
{
    FOR_EACH(grant, view->grants)
        if (grant->entry.kind == PATH_RUN &&
            (!S_ISREG(grant->mode) || strcmp(strrchr(grant->path, '/'), "/java") == 0))
            return true;
    return view->grants.run_any != NULL;
}

void stores_add_java(struct stores *stores)
{
    const struct view *view = stores->view;
    if (!may_run_java(view))
        return;
    cover_installed(stores);
    FOR_EACH(directory, view->search)
        if (directory->error == 0)
            cover_runtime(stores, directory->path, "java");
    FOR_EACH(grant, view->grants) {
        if (grant->entry.kind != PATH_RUN)
            continue;
        if (S_ISDIR(grant->mode)) {
            cover_runtime(stores, grant->path, "bin/java");
            cover_runtime(stores, grant->path, "java");
        } else if (strcmp(strrchr(grant->path, '/'), "/java") == 0) {
            cover_runtime(stores, parent_of(grant->path), "java");
        }
    }

    /* For a runtime that was not found, or that the workload installs. */
    struct keystore store;
    keystore_open(&store);
    put_pem(&store, stores->bundle);
    keystore_close(&store);
    stores_add_file(stores, STORE_DIRECTORY "/cacerts", store.bytes, store.size, NULL);
    free(store.bytes);
}
