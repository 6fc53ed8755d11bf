/*
 * This module checks the detached signatures of `ssh-keygen -Y sign`, as OpenSSH's PROTOCOL.sshsig
 * describes them. The `verify` service calls it, without privilege.
 */
#pragma once

#include "enforcer/services/verify/ssh_encoding.h"

#define SIGNATURE_NAMESPACE "ambit"
enum {
    SIGNATURE_MAX_SIZE = 16 << 10
};

/*
 * Returns NULL if `armoured` is an Ed25519 signature of `message` in Ambit's namespace, and gives
 * the key that made it, which is not yet known to be trusted. Else returns what is wrong.
 */
const char *signature_verify(struct cursor armoured, struct cursor message, uint8_t key[KEY_SIZE]);
