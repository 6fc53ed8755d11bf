/*
 * This file decides whether a bundle is trusted. `ssh-keygen` decides for every key but a plain
 * Ed25519 one. That kind is checked in this process first, because it must work where OpenSSH is
 * not installed, and because it spares a launch two programs. That check trusts no key that
 * `ssh-keygen` would refuse, and `ssh-keygen` is asked about each key that it does not trust.
 */
#include "enforcer/lib/trust/trust.h"

#include <stdlib.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/trust/signature.h"
#include "enforcer/lib/trust/signers.h"
#include "enforcer/lib/trust/ssh_keygen.h"

static struct trust_verdict distrust(const struct signed_bundle *files, enum trust_answer answer,
                                     size_t line, const char *fault)
{
    FREEING char *const place = line == 0 ? format_text("%s", files->signers_path)
                                          : format_text("%s:%zu", files->signers_path, line);
    return (struct trust_verdict){answer, format_text("the bundle %s is not trusted: %s: %s",
                                                      files->bundle_path, place, fault)};
}

struct trust_verdict trust_check(const struct signed_bundle *files)
{
    const struct signature_check signature = signature_verify(files->signature, files->bundle);
    if (signature.fault != NULL)
        return (struct trust_verdict){TRUST_REFUSED,
                                      format_text("cannot use the signature %s.sig: %s",
                                                  files->bundle_path, signature.fault)};
    const struct key_trust own = signature.is_ed25519
                                     ? signers_check(files->signers, signature.key, time(NULL))
                                     : (struct key_trust){0};
    if (own.signer != NULL)
        return (struct trust_verdict){TRUST_GRANTED, own.signer};

    const struct trust_verdict theirs = ssh_keygen_verify(files);
    if (theirs.answer == TRUST_GRANTED)
        return theirs;
    FREEING char *const complaint = theirs.text;
    return signature.is_ed25519 ? distrust(files, TRUST_REFUSED, own.line, own.fault)
                                : distrust(files, theirs.answer, 0, complaint);
}
