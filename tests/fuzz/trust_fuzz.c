/*
 * Reads any bytes as a signature, a signers file and a revocation list. None may ever trust by
 * accident.
 */
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/lib/trust/signature.h"
#include "enforcer/lib/trust/signers.h"
#include "enforcer/lib/trust/withdrawal.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t never_signed[] = "no seed is a signature of this";
    const struct cursor text = {.next = data, .left = size};
    const struct signature_check signature =
        signature_verify(text, (struct cursor){never_signed, sizeof(never_signed), false});
    if (signature.fault == NULL && signature.is_ed25519)
        abort();

    /* The seeds list the key, and the checksum, of all zeros. */
    static const uint8_t key[KEY_SIZE];
    const struct key_trust trust = signers_check(text, key, 1800000000);
    FREEING char *const signer = trust.signer;
    FREEING uint8_t *const copy = allocate(size + 1);
    if (trust.line > size || signers_copy_usable(text, copy) > size ||
        (signer != NULL && memmem(data, size, KEY_TYPE, strlen(KEY_TYPE)) == NULL))
        abort();

    static const struct bundle_header header;
    const struct cursor bundle = {(const uint8_t *)&header, sizeof(header), false};
    const struct trust_verdict verdict = withdrawal_check_list(bundle, "bundle", "list", text);
    FREEING char *const cause = verdict.text;
    if ((verdict.answer == TRUST_GRANTED) != (cause == NULL) ||
        (verdict.answer == TRUST_REFUSED && memmem(data, size, "00000000", 8) == NULL))
        abort();
    return 0;
}
