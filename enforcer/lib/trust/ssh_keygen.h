/* This module has the system's `ssh-keygen` check a signature against a signers file. */
#pragma once

#include "enforcer/lib/trust/trust.h"

/* Never looked for in PATH, which the invoking user of sudo may have chosen. */
#define SSH_KEYGEN "/usr/bin/ssh-keygen"

/* Grants if `ssh-keygen -Y verify` does for some name. The text of a refusal is only its cause. */
struct trust_verdict ssh_keygen_verify(const struct signed_bundle *files);
