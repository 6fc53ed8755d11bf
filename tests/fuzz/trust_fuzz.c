/* Reads any bytes as a signature and as a signers file. Neither may ever trust by accident. */
#include <stdlib.h>
#include <string.h>

#include "enforcer/services/verify/signature.h"
#include "enforcer/services/verify/signers.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const uint8_t never_signed[] = "no seed is a signature of this";
    const struct cursor text = {.next = data, .left = size};
    uint8_t key[KEY_SIZE] = {0};
    if (signature_verify(text, (struct cursor){never_signed, sizeof(never_signed), false}, key) ==
        NULL)
        abort();

    /* The seeds list the key of all zeros. */
    memset(key, 0, sizeof(key));
    const struct key_trust signer = signers_check(text, key, 1800000000);
    if (signer.line > size ||
        (signer.fault == NULL && memmem(data, size, KEY_TYPE, strlen(KEY_TYPE)) == NULL))
        abort();
    return 0;
}
