/*
 * This module chooses how init gets to see the workload's system calls. Init calls it with the
 * workload's user and no capability.
 *
 * Init prefers ptrace, with a filter that answers SECCOMP_RET_TRACE, because no signal can
 * interrupt a ptrace stop. A seccomp notification can be interrupted, and the call then fails with
 * EINTR. But a process has only one tracer. So where the policy grants ptrace, or the host forbids
 * it, init uses notifications or sees nothing, and tells the user what follows from that.
 */
#pragma once

#include "enforcer/services/plan/plan.h"

enum intercept_method {
    INTERCEPT_NOTHING,
    INTERCEPT_BY_PTRACE,
    INTERCEPT_BY_NOTIFICATION
};

/*
 * The last three let init answer where a filter would refuse. They are off beneath another
 * sandbox's seccomp listener, which outranks a ptrace stop and could let such a call go on.
 */
struct interception {
    enum intercept_method method;
    bool for_debuggers; /* ptrace is left to the workload */
    bool commands;      /* every exec stops, and every connect where there is no eBPF */
    bool refusals;      /* what the allowlist refuses stops, so that `--trace` can name it */
    bool setid_modes;   /* a setuid or setgid mode stops, since most such calls are harmless */
    bool registers;     /* init may change a call: for `openat2`, and to name a foreign ABI */
};

/* `needs_commands` says that the policy has a rule which only init can enforce. */
struct interception interception_choose(const struct launch *launch, const struct plan *plan,
                                        bool needs_commands);

/* For when the kernel refuses to let init trace the command after all. */
struct interception interception_without_ptrace(const struct launch *launch,
                                                const struct plan *plan);

/* After the command has failed, says what init could not see and may have been the cause. */
void interception_explain(const struct interception *interception, const struct launch *launch,
                          int wait_status);
