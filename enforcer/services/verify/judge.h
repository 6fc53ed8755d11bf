/* Decides whether a bundle is trusted. Through sudo, the signature is a stranger's bytes. */
#pragma once

#include "enforcer/services/verify/signature.h"
#include "enforcer/services/verify/signers.h"

struct document {
    const char *path;
    struct slice bytes;
};

/* Returns only if `signature` is one of `bundle`, by a key that `signers` trusts now. */
void trust_judge(struct document bundle, struct document signature, struct document signers);
