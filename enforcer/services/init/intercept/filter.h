/*
 * This module joins the bundle's seccomp programs into the one filter that a launch loads. It runs
 * in a child or thread of init that is about to start a command, with the workload's user and no
 * capability.
 *
 * A call passes through them in turn: the allowlist, the programs that close this launch's gaps,
 * and last the list of calls that init watches. Where the interception says so, a refusal becomes a
 * stop, and init gives the answer. If init is gone, a stop fails the call or kills the process.
 */
#pragma once

#include <linux/audit.h>
#include <linux/seccomp.h>

#include "enforcer/services/init/init.h"

#define FILTER_NATIVE_ARCH (ARCH_NATIVE == ARCH_X86_64 ? AUDIT_ARCH_X86_64 : AUDIT_ARCH_AARCH64)

enum {
    FILTER_STOP_MARK = 0xa3b1,      /* tells this filter's ptrace stops from a workload's own */
    FILTER_FATAL_CALL = 0x7fffffff, /* a call number for which the filter kills the process */
};

/* Returns what the `seccomp` call returns. */
long seccomp_install(const seccomp_program *program, unsigned flags);

bool filter_is_native(const struct seccomp_data *call);

/* What the allowlist says to a native call whose other arguments are all 0. */
uint32_t filter_action(const struct launch *launch, int number, uint64_t first);
bool filter_allows(const struct launch *launch, int number);

/* Whether `openat2` is refused only because no filter can read its flags. */
bool filter_mistrusts_openat2(const struct launch *launch);

/* Binds the calling thread alone. Returns the listener, or -1 if the method needs none. */
int filter_install(const struct sandbox *sandbox, bool with_allowlist);
