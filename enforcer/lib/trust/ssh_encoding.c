/* This file decodes Base64 and SSH's Ed25519 blobs. */
#include "enforcer/lib/trust/ssh_encoding.h"

#include <sodium.h>
#include <string.h>

bool ssh_read_ed25519(struct cursor blob, uint8_t *bytes, size_t size)
{
    const struct cursor type = cursor_vector(&blob, SSH_LENGTH_SIZE);
    const struct cursor value = cursor_vector(&blob, SSH_LENGTH_SIZE);
    if (!cursor_finished(&blob) || !cursor_is(type, KEY_TYPE) || value.left != size)
        return false;
    memcpy(bytes, value.next, size);
    return true;
}

struct cursor ssh_decode_base64(struct cursor text, uint8_t *room, size_t size)
{
    size_t length = 0;
    const int result = sodium_base642bin(room, size, (const char *)text.next, text.left, "\r\n",
                                         &length, NULL, sodium_base64_VARIANT_ORIGINAL);
    return (struct cursor){.next = room, .left = result == 0 ? length : 0};
}
