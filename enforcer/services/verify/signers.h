/*
 * This module reads OpenSSH's allowed-signers format, which has one signer a line: `PRINCIPALS
 * [OPTIONS] TYPE KEY [COMMENT]`. The `verify` service calls it, without privilege.
 */
#pragma once

#include <time.h>

#include "enforcer/services/verify/ssh_encoding.h"

enum {
    SIGNERS_MAX_SIZE = 1 << 20
};

struct key_trust {
    const char *fault; /* NULL if the key is trusted */
    size_t line;       /* that the answer rests on; 0 if no line has the key */
};

/* Whether some line trusts `key` at `now`. One malformed line, anywhere, and none is trusted. */
struct key_trust signers_check(struct cursor file, const uint8_t key[KEY_SIZE], time_t now);
