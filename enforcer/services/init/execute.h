/*
 * This module finds and executes the launcher's own command. Where it cannot, it says why and
 * exits. It runs in a child or thread of init that is about to start a command, with the workload's
 * user and no capability.
 */
#pragma once

#include "enforcer/services/init/init.h"

/* Returns the file that `name` means on the policy's search path. */
const char *command_find(const struct sandbox *sandbox, const char *name);
_Noreturn void command_execute(const struct sandbox *sandbox, const char *file,
                               char *const *command, const char *const *environment);

/* Signals a command's process group if `to_group` and it leads one, and else the command alone. */
void command_signal(const struct sandbox *sandbox, pid_t command, int number, bool to_group);
