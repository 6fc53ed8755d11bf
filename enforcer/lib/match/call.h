/*
 * These functions decide a system call: by running the seccomp program itself, and by knowing what
 * the kernel refuses to every workload. The services and the compiler call it; it makes no system
 * call, and needs no rights.
 */
#pragma once

#include <linux/seccomp.h>

#include "enforcer/lib/bundle/rules.h"

/* Runs a program as the kernel would. One that is not valid gives SECCOMP_RET_KILL_PROCESS. */
uint32_t filter_run(seccomp_program program, const struct seccomp_data *data);

/* Returns the reason as a clause, or NULL for a call that a `syscall` rule can make work. */
const char *futile_call(const char *name);
