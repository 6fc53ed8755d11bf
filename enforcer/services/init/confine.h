/* The layers that a process puts on itself. None of them needs privilege. */
#pragma once

#include "enforcer/services/init/init.h"

/* Each of these two binds the calling thread alone. */
void confine_files(const struct sandbox *sandbox);
/* The system call allowlist by itself, for a process that has the rest of the filter already. */
void confine_allowlist(const struct launch *launch);

/* Every layer, for the command of a plain run. A seccomp listener goes to init over `channel`. */
void confine(const struct sandbox *sandbox, int channel);
