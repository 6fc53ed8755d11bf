#pragma once

#include "enforcer/helper/init/init.h"

/* Forks the command, confined, as a process group of its own in front on `terminal` (or -1). */
pid_t workload_start(const struct sandbox *sandbox, char *const *command, int terminal);
