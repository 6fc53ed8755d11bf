/*
 * This module reads OpenSSH's allowed-signers format, which has one signer a line: `PRINCIPALS
 * [OPTIONS] TYPE KEY [COMMENT]`. As in `ssh-keygen`, a malformed line trusts nobody, and leaves the
 * other lines in force.
 */
#pragma once

#include <time.h>

#include "enforcer/lib/trust/ssh_encoding.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"

struct key_trust {
    char *signer;      /* for `free`: the name under which the key is trusted; or NULL */
    const char *fault; /* why it is not */
    size_t line;       /* that the fault rests on, or 0 */
};

/* Whether some line trusts this Ed25519 key at `now`. */
struct key_trust signers_check(struct cursor file, const uint8_t key[KEY_SIZE], time_t now);

/*
 * Copies the file without the lines that can trust no key, because of their names or `namespaces`.
 * Returns the size of the copy.
 */
size_t signers_copy_usable(struct cursor file, uint8_t *copy);
