/*
 * This module applies the layers that a command puts on itself before its exec: resource limits,
 * Landlock and seccomp. It runs in a child or thread of init that is about to start a command, with
 * the workload's user and no capability.
 */
#pragma once

#include "enforcer/services/init/init.h"

/*
 * Gives init the workload's own Landlock rules, which therefore take nothing from the workload. The
 * workload applies them a second time, so init may trace it, and it may not trace init.
 */
void confine_init_files(const struct sandbox *sandbox);

/* Each of these two binds the calling thread alone. */
void confine_files(const struct sandbox *sandbox);
/* The system call allowlist by itself, for a process that has the rest of the filter already. */
void confine_allowlist(const struct launch *launch);

/* Every layer, for the command of a plain run. A seccomp listener goes to init over `channel`. */
void confine(const struct sandbox *sandbox, int channel);
