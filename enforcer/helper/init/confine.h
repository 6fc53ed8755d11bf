/* The layers that a process puts on itself. None of them needs privilege. */
#pragma once

#include "enforcer/helper/init/init.h"

/* Returns what the `seccomp` call returns. */
long seccomp_install(const seccomp_program *program, unsigned flags);

/* Applies the per-process limits, Landlock and, last, the system call allowlist. */
void confine(const struct sandbox *sandbox);
