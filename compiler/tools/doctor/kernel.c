/*
 * This file tries Landlock, seccomp, ptrace and seccomp notifications directly, without a launch.
 */
#include "compiler/tools/doctor/kernel.h"

#include <errno.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"

int kernel_landlock_abi(void)
{
    return (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
}

const char *kernel_landlock(struct arena *arena)
{
    const int abi = kernel_landlock_abi();
    if (abi >= ABI_REFER)
        return NULL;
    if (abi >= 0)
        return arena_format(arena, "ABI %d is too old; use Linux 6.1 or later", abi);
    if (errno == EOPNOTSUPP)
        return "it is turned off; add landlock to `lsm=` on the kernel's command line, and reboot";
    return arena_format(arena,
                        "%s; use Linux 6.1 or later with CONFIG_SECURITY_LANDLOCK, and in a "
                        "container allow the three landlock_* system calls",
                        strerror(errno));
}

/* Loads a filter that allows everything, in a child. Returns the errno. */
static int try_filter(unsigned flags)
{
    const pid_t child = must(fork(), "try seccomp");
    if (child == 0) {
        struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
        const struct sock_fprog program = {1, &allow};
        const bool failed = prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) < 0 ||
                            syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, flags, &program) < 0;
        _exit(failed ? errno : 0);
    }
    int status = 0;
    must(waitpid(child, &status, 0), "try seccomp");
    return WIFEXITED(status) ? WEXITSTATUS(status) : EPERM;
}

static const char *explain_filter(struct arena *arena, int error)
{
    if (error == 0)
        return NULL;
    if (error == EBUSY)
        return "an outer sandbox already listens, and the kernel allows one listener; guards and "
               "--audit then need ptrace";
    return arena_format(arena,
                        "%s; use a kernel with CONFIG_SECCOMP_FILTER, and in a container allow "
                        "the seccomp system call",
                        strerror(error));
}

const char *kernel_seccomp(struct arena *arena)
{
    return explain_filter(arena, try_filter(0));
}

const char *kernel_ptrace(struct arena *arena)
{
    (void)arena;
    const pid_t child = must(fork(), "try ptrace");
    if (child == 0)
        _exit(ptrace(PTRACE_TRACEME, 0, NULL, NULL) < 0);
    int status = 0;
    while (must(waitpid(child, &status, 0), "try ptrace") > 0 && WIFSTOPPED(status))
        kill(child, SIGKILL);
    return status == 0 ? NULL
                       : "a signal can then fail an exec with EINTR; set kernel.yama.ptrace_scope "
                         "to 1 or less, and in a container allow the ptrace system call";
}

const char *kernel_notifications(struct arena *arena)
{
    return explain_filter(arena, try_filter(SECCOMP_FILTER_FLAG_NEW_LISTENER));
}
