/*
 * This file tries out what the host allows, and chooses between ptrace and seccomp notifications.
 * Init calls it with the workload's user and no capability.
 */
#include "enforcer/services/init/intercept/method.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/init/intercept/filter.h"
#include "enforcer/services/plan/awaited.h"
#include "enforcer/services/plan/kernel_files.h"

enum {
    YAMA_ADMIN_ONLY = 2
};

/* A trial changes its process for good, and an outer filter may kill it, so each gets a child. */
static bool holds_in_child(bool (*trial)(void))
{
    const pid_t child = must(fork(), "try the kernel's features out");
    if (child == 0)
        _exit(trial() ? 0 : 1);
    int status = 0;
    while (must(waitpid(child, &status, 0), "wait for a trial") > 0 && WIFSTOPPED(status))
        kill(child, SIGKILL);
    return status == 0;
}

static bool can_be_traced(void)
{
    return ptrace(PTRACE_TRACEME, 0, NULL, NULL) == 0;
}

static bool can_listen(void)
{
    static const struct sock_filter code[] = {BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW)};
    const seccomp_program program = {code, COUNT_OF(code)};
    return seccomp_install(&program, SECCOMP_FILTER_FLAG_NEW_LISTENER) >= 0;
}

/* With no tracer a stop gives ENOSYS. An exec that an outer listener lets go on gives EFAULT. */
static bool execs_would_stop(void)
{
    static const struct sock_filter code[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execve, 2, 0),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_execveat, 1, 0),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
    };
    return seccomp_install(&(seccomp_program){code, COUNT_OF(code)}, 0) == 0 &&
           syscall(SYS_execve, NULL, NULL, NULL) < 0 && errno == ENOSYS &&
           syscall(SYS_execveat, AT_FDCWD, NULL, NULL, NULL, 0) < 0 && errno != EFAULT;
}

static void tell(const struct launch *launch, const char *cause, const char *effect)
{
    if (!launch->options.quiet)
        notice("%s, so %s", cause, effect);
}

static const char *why_host_forbids_ptrace(void)
{
    if (read_number_at(AT_FDCWD, "/proc/sys/kernel/yama/ptrace_scope", "") >= YAMA_ADMIN_ONLY)
        return "kernel.yama.ptrace_scope is above 1 and forbids ptrace";
    return "ptrace is not available, as under a debugger or in a container that denies it";
}

/* The command sends its listener to init under the filter, so that call must not stop there. */
static struct interception by_notification(const struct launch *launch, const struct plan *plan,
                                           const char *cause)
{
    const bool can_hand_over = launch->options.hold != NULL || filter_allows(launch, SYS_sendmsg);
    tell(launch, cause,
         "a signal can make an exec or a connect fail with EINTR while Ambit examines it");
    if (launch->options.trace && !can_hand_over)
        tell(launch, "the policy denies `sendmsg` too", "--trace names no refused system call");
    return (struct interception){.method = INTERCEPT_BY_NOTIFICATION,
                                 .commands = true,
                                 .refusals = launch->options.trace && can_hand_over,
                                 .setid_modes = plan->layout.writes_as_another};
}

struct interception interception_without_ptrace(const struct launch *launch,
                                                const struct plan *plan)
{
    return by_notification(launch, plan, why_host_forbids_ptrace());
}

static struct interception by_ptrace(const struct launch *launch, const struct plan *plan,
                                     bool beneath_listener)
{
    if (launch->options.trace && beneath_listener)
        tell(launch, "an outer sandbox holds the seccomp listener",
             "--trace names no refused system call, and misses the calls that go to that listener");
    return (struct interception){.method = INTERCEPT_BY_PTRACE,
                                 .commands = true,
                                 .refusals = launch->options.trace && !beneath_listener,
                                 .setid_modes = plan->layout.writes_as_another && !beneath_listener,
                                 .registers = !beneath_listener};
}

/* Returns why init must not trace the workload of this policy, or NULL. */
static const char *why_policy_forbids_ptrace(const struct launch *launch)
{
    if (filter_allows(launch, SYS_ptrace))
        return "the policy grants `ptrace` and a process can have only one tracer";
    /* A joined command makes these calls under the allowlist, to be traced. */
    if (launch->options.hold != NULL &&
        !(filter_allows(launch, SYS_prctl) && filter_allows(launch, SYS_read) &&
          filter_allows(launch, SYS_write)))
        return "the policy denies `prctl`, `read` or `write`, which a joined command needs to be "
               "traced";
    return NULL;
}

static void refuse_if_needed(const struct launch *launch, const struct plan *plan,
                             const char *no_ptrace, bool by_policy)
{
    const struct policy *policy = &launch->bundle.policy;
    FREEING char *const cause = format_text(
        "an outer sandbox already watches system calls with the only seccomp listener, and %s; %s",
        no_ptrace,
        by_policy ? "change that rule"
                  : "launch outside that sandbox, or, if it is Ambit, do this there instead");
    if (launch->options.audit != NULL)
        fail("--audit cannot record commands: %s", cause);
    if (launch->options.trace)
        fail("--trace cannot follow the workload: %s", cause);
    if (policy->guards.count > 0)
        fail_rule(policy, policy->guards.items[0].origin, "%s", cause);
    const struct grant *awaited = awaited_any(&plan->view);
    if (awaited != NULL)
        fail_rule(policy, awaited->entry.origin, "%s must be created first, since %s",
                  awaited->path, cause);
}

struct interception interception_choose(const struct launch *launch, const struct plan *plan,
                                        bool needs_commands)
{
    if (runs_in_gvisor(launch)) /* where the inner init watches */
        return (struct interception){.method = INTERCEPT_NOTHING};
    const bool has_outer_filter = prctl(PR_GET_SECCOMP) != SECCOMP_MODE_DISABLED;
    const bool beneath_listener = has_outer_filter && !holds_in_child(can_listen);
    const char *no_ptrace = why_policy_forbids_ptrace(launch);
    const bool by_policy = no_ptrace != NULL;
    /* A plain run spares itself the trial: it can still fall back when attaching fails. */
    if (!by_policy && (has_outer_filter || launch->options.hold != NULL) &&
        !holds_in_child(can_be_traced))
        no_ptrace = why_host_forbids_ptrace();
    if (no_ptrace == NULL && beneath_listener && !holds_in_child(execs_would_stop))
        no_ptrace = "that listener takes every exec first";

    if (no_ptrace == NULL)
        return by_ptrace(launch, plan, beneath_listener);
    if (beneath_listener) {
        refuse_if_needed(launch, plan, no_ptrace, by_policy);
        return (struct interception){.method = INTERCEPT_NOTHING};
    }
    if (!filter_allows(launch, SYS_ptrace) || needs_commands || launch->options.audit != NULL ||
        launch->options.trace)
        return by_notification(launch, plan, no_ptrace);
    /* These calls would fail every time otherwise, so a rare EINTR makes nothing worse. */
    const bool setid_modes = plan->layout.writes_as_another;
    return (struct interception){.method =
                                     setid_modes ? INTERCEPT_BY_NOTIFICATION : INTERCEPT_NOTHING,
                                 .for_debuggers = true,
                                 .setid_modes = setid_modes};
}

void interception_explain(const struct interception *interception, const struct launch *launch,
                          int wait_status)
{
    if (wait_status == 0 || launch->options.quiet)
        return;
    if (WIFSIGNALED(wait_status) && WTERMSIG(wait_status) == SIGSYS && !interception->registers)
        notice("the command died of SIGSYS; a program for another architecture, such as 32-bit "
               "x86, gets that at its first system call, and needs a native build");
    else if (interception->for_debuggers)
        tell(launch, "the policy grants `ptrace`",
             "a refused command or connection may go unnamed; --trace names them");
}
