/* This file opens libarchive and libcrypto, fills the table of their functions, and hashes. */
#include "compiler/tools/images/unpack/libraries.h"

#include <dlfcn.h>
#include <sodium/utils.h>

#include "enforcer/lib/base/fail.h"

#define ARCHIVE_LIBRARY "libarchive.so.13"
#define CRYPTO_LIBRARY "libcrypto.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)

struct loaded loaded;
static const EVP_MD *sha256;

static void *open_library(const char *name)
{
    void *library = dlopen(name, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL)
        fail("unpacking an image needs libarchive and OpenSSL: %s", dlerror());
    return library;
}

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (function == NULL)
        fail("cannot use this host's libarchive or OpenSSL: it lacks %s", name);
    return function;
}

static void check_hashing(bool succeeded)
{
    if (!succeeded)
        fail("OpenSSL cannot compute SHA-256");
}

void libraries_load(void)
{
#define FIND(name) loaded.name = find(library, #name);
    void *library = open_library(ARCHIVE_LIBRARY);
    ARCHIVE_FUNCTIONS(FIND)
    library = open_library(CRYPTO_LIBRARY);
    CRYPTO_FUNCTIONS(FIND)
#undef FIND
    sha256 = loaded.EVP_MD_fetch(NULL, "SHA256", NULL);
    check_hashing(sha256 != NULL);
}

EVP_MD_CTX *digest_start(void)
{
    EVP_MD_CTX *state = loaded.EVP_MD_CTX_new();
    check_hashing(state != NULL && loaded.EVP_DigestInit_ex(state, sha256, NULL) == 1);
    return state;
}

void digest_add(EVP_MD_CTX *state, const void *bytes, size_t size)
{
    check_hashing(loaded.EVP_DigestUpdate(state, bytes, size) == 1);
}

struct digest digest_finish(EVP_MD_CTX *state)
{
    unsigned char bytes[IMAGE_HEX_LENGTH / 2];
    struct digest digest;
    check_hashing(loaded.EVP_DigestFinal_ex(state, bytes, NULL) == 1);
    loaded.EVP_MD_CTX_free(state);
    sodium_bin2hex(digest.hex, sizeof(digest.hex), bytes, sizeof(bytes));
    return digest;
}
