/*
 * This module decodes the two encodings that OpenSSH's signatures and signers files share.
 */
#pragma once

#include "enforcer/lib/formats/cursor.h"

enum {
    KEY_SIZE = 32,
    SSH_LENGTH_SIZE = 4 /* the length that comes before each of SSH's strings */
};
#define KEY_TYPE "ssh-ed25519"

/* Whether all of `blob` is KEY_TYPE and then `size` bytes, as keys and signatures are. */
bool ssh_read_ed25519(struct cursor blob, uint8_t *bytes, size_t size);
/* Decodes all of `text` but its line ends into `room`. The result is empty if that fails. */
struct cursor ssh_decode_base64(struct cursor text, uint8_t *room, size_t size);
