/* The layers that a process puts on itself. None of them needs privilege. */
#pragma once

#include "enforcer/helper/init/init.h"

/* Returns what the `seccomp` call returns. */
long seccomp_install(const seccomp_program *program, unsigned flags);

/* Landlock, and the filters that close its gaps. Like the next, it binds the calling thread alone.
 */
void confine_files(const struct sandbox *sandbox);
/* The system call allowlist. */
void confine_calls(const struct launch *launch);

/* The per-process limits, and then those two. */
void confine(const struct sandbox *sandbox);
