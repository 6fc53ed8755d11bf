/*
 * This module checks the detached signatures of `ssh-keygen -Y sign`, as OpenSSH's PROTOCOL.sshsig
 * describes them: the form of each, and the mathematics of one made with a plain Ed25519 key.
 */
#pragma once

#include "enforcer/lib/trust/ssh_encoding.h"

struct signature_check {
    const char *fault;     /* what is wrong, or NULL */
    bool is_ed25519;       /* and so verified. Of any other, only the form and namespace are */
    uint8_t key[KEY_SIZE]; /* the Ed25519 key that signed, which is not yet known to be trusted */
};

struct signature_check signature_verify(struct cursor armoured, struct cursor message);
