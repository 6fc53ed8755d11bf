/* Builds the Landlock ruleset, as far as the running kernel knows each right. */
#pragma once

#include "enforcer/lib/base/launch.h"

struct ruleset {
    int descriptor;
    uint32_t handled;
};

/* It refuses every right over files. */
struct ruleset ruleset_open(const struct launch *launch);

/* Grants `access` on an open file, or beneath an open directory. Returns -1 with errno set. */
int ruleset_allow(const struct ruleset *ruleset, int file, mode_t type, uint32_t access);
