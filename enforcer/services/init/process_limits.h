/*
 * This module applies the limits that a command puts on itself just before its exec, and that its
 * children inherit. It runs in a child or thread of init that is about to start a command, with the
 * workload's user and no capability.
 */
#pragma once

#include "enforcer/services/init/init.h"

void process_limits_apply(const struct sandbox *sandbox);

/* Its two halves. Under `isolation gvisor` runsc gets the first, and each command the second. */
void process_limits_place(const struct sandbox *sandbox);
/* `own_threads` are Ambit's, which the kernel counts with the workload's. */
void process_limits_lower(const struct launch *launch, uint64_t own_threads);
