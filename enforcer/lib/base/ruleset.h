/* Builds a Landlock ruleset, as far as the running kernel knows each right. */
#pragma once

#include <stdint.h>
#include <sys/stat.h>

#include "enforcer/lib/bundle/landlock.h"

enum landlock_scope {
    SCOPE_ABSTRACT_SOCKETS = 1 << 0,
    SCOPE_SIGNALS = 1 << 1
};

/* Returns the descriptor of a ruleset that refuses every right over files. */
int ruleset_open(int abi, uint64_t scopes);

/* Grants `access` on an open file, or beneath an open directory. Returns -1 with errno set. */
int ruleset_allow(int ruleset, int abi, int file, mode_t type, uint32_t access);
