/*
 * This module keeps the clock of `limit time ... grace`. The supervisor keeps that of the limit
 * itself. Init calls it with the workload's user and no capability.
 */
#pragma once

#include "enforcer/services/init/init.h"

struct grace {
    int64_t begins_ms; /* 0 if the policy has none */
    bool has_begun;
};

/* Call it as the command starts. */
struct grace grace_open(const struct sandbox *sandbox);

/* A timeout for `poll`. */
int grace_wait_ms(const struct grace *grace);

/* Returns true once, when the commands must get SIGTERM, and reports that to the monitor. */
bool grace_begins(struct grace *grace, const struct sandbox *sandbox);
