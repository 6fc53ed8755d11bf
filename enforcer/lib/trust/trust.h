/*
 * This module decides whether a bundle has a good signature by one of the allowed signers. The
 * `verify` service and `ambit verify` call it, without privilege.
 */
#pragma once

#include "enforcer/lib/formats/cursor.h"
#include "enforcer/lib/trust/verdict.h"

#define SIGNATURE_NAMESPACE "ambit"
#define SIGNING_ADVICE                                                                             \
    "sign a compiled bundle with `ssh-keygen -Y sign -n " SIGNATURE_NAMESPACE " -f KEY BUNDLE`"

enum {
    SIGNATURE_MAX_SIZE = 16 << 10,
    SIGNERS_MAX_SIZE = 1 << 20
};

/* The content of the three files. The paths are only for messages. */
struct signed_bundle {
    const char *bundle_path;
    const char *signers_path;
    struct cursor bundle;
    struct cursor signature;
    struct cursor signers;
};

struct trust_verdict trust_check(const struct signed_bundle *files);
