#include "enforcer/services/verify/judge.h"

#include "enforcer/lib/base/fail.h"

void trust_judge(struct document bundle, struct document signature, struct document signers)
{
    uint8_t key[KEY_SIZE];
    const char *fault = signature_verify(signature.bytes, bundle.bytes, key);
    if (fault != NULL)
        fail("cannot use the signature %s: %s", signature.path, fault);
    const struct standing standing = signers_judge(signers.bytes, key, time(NULL));
    if (standing.fault != NULL && standing.line == 0)
        fail("the bundle %s is not trusted: %s: %s", bundle.path, signers.path, standing.fault);
    if (standing.fault != NULL)
        fail("the bundle %s is not trusted: %s:%zu: %s", bundle.path, signers.path, standing.line,
             standing.fault);
}
