/*
 * This file opens libssl, and fills the table of its functions. The gate calls it as it starts,
 * without privilege.
 */
#include "enforcer/services/gate/tls/library.h"

#include <dlfcn.h>

#include "enforcer/lib/base/fail.h"

#define LIBRARY "libssl.so." OPENSSL_MSTR(OPENSSL_SHLIB_VERSION)

struct openssl openssl;

static void *find(void *library, const char *name)
{
    void *function = dlsym(library, name);
    if (function == NULL)
        fail("cannot use " LIBRARY ": it lacks %s", name);
    return function;
}

void openssl_load(void)
{
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    if (library == NULL)
        fail("`request` and `secret` rules need OpenSSL: %s", dlerror());
#define FIND(name) openssl.name = find(library, #name);
    OPENSSL_FUNCTIONS(FIND)
#undef FIND
}

const char *openssl_reason(void)
{
    const char *reason = openssl.ERR_reason_error_string(openssl.ERR_peek_error());
    return reason != NULL ? reason : "the connection was lost";
}

void openssl_must(bool succeeded, const char *action)
{
    if (!succeeded)
        fail("cannot %s: %s", action, openssl_reason());
}
