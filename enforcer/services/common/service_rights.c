/*
 * All that each service may still do once it has confined itself, which it does before it reads
 * anything that a workload or another service chose. Each also has the basic calls of
 * lib/host/confinement.c.
 *
 * A refused call kills the service, and so ends the run with an error. If it only failed, code that
 * takes the failure for a fact about a file could change the outcome in silence.
 */
#include "enforcer/services/common/service_rights.h"

#include <errno.h>
#include <linux/seccomp.h>
#include <sched.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include "enforcer/lib/base/fail.h"

/* clang-format off */
#define ALLOW_SOCKETS(family) ALLOW_IF(socket, 0, family)
#define ALLOW_EPOLL \
    OLDER(ALLOW(epoll_wait)) ALLOW(epoll_pwait), ALLOW(epoll_ctl), ALLOW(epoll_create1)
#define ALLOW_PAUSES ALLOW(clock_nanosleep), ALLOW(nanosleep)
/* With what the C libraries call as a thread starts and ends. This can make no new process. */
#define ALLOW_THREADS \
    ALLOW_MASKED(clone, 0, CLONE_THREAD, CLONE_THREAD), ALLOW(exit), ALLOW(rseq), \
    ALLOW(set_robust_list), ALLOW(rt_sigaction), ALLOW(membarrier), ALLOW(sched_getaffinity)
/* No request here types into a terminal, or takes one over. */
#define ALLOW_RELAYING \
    ALLOW_IF(ioctl, 1, TCSETS), ALLOW_IF(ioctl, 1, TERMINAL_SET_2), \
    ALLOW_IF(ioctl, 1, TIOCSWINSZ), ALLOW_IF(ioctl, 1, TIOCGPGRP), ALLOW_IF(fcntl, 1, F_SETFL), \
    OLDER(ALLOW(getpgrp)) ALLOW(getpgid), ALLOW(signalfd4)
#define ALLOW_JOINING ALLOW_RELAYING, ALLOW_IF(kill, 0, 0), ALLOW_IF(kill, 0, OWN_PID)

/* It opens a file only to append to it, and makes no new socket. */
static const struct call_rule audit[] = {
    ALLOW_OPEN(O_RDWR | O_APPEND, O_APPEND), ALLOW_IF(fcntl, 1, F_SETLEASE),
    ALLOW_IF(fcntl, 1, F_SETLKW), ALLOW(connect), ALLOW(uname),
};
/* It may start `ssh-keygen`, which inherits these, and makes them as its libraries are loaded. */
static const struct call_rule verify[] = {
    ALLOW(memfd_create), ALLOW_IF(fcntl, 1, F_DUPFD_CLOEXEC), OLDER(ALLOW(fork), ALLOW(dup2))
    ALLOW_MASKED(clone, 0, ~(uint32_t)(CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID), SIGCHLD),
    ALLOW(dup3), ALLOW(execve), ALLOW(wait4), OLDER(ALLOW(arch_prctl)) ALLOW(set_robust_list),
    ALLOW(set_tid_address), ALLOW(rt_sigaction), ALLOW(uname),
    ALLOW_OPEN(O_WRONLY | O_RDWR | O_CREAT, O_RDWR), /* /dev/null */
};
static const struct call_rule prepare[] = {ALLOW(memfd_create), ALLOW(openat2)};
static const struct call_rule hold[] = {
    ALLOW_SOCKETS(AF_UNIX), ALLOW(connect), ALLOW(bind), ALLOW(listen), ALLOW(flock), ALLOW(umask),
    OLDER(ALLOW(unlink)) ALLOW(unlinkat), ALLOW_PAUSES, ALLOW(socketpair),
};
static const struct call_rule planner[] = {
    ALLOW(statfs), ALLOW_THREADS, ALLOW(getcpu), ALLOW_IF(fcntl, 1, F_OFD_SETLK),
    ALLOW(flock), ALLOW_PAUSES, /* for the lock on an image */
    /* For watching the covers. */
    ALLOW(inotify_init1), ALLOW(inotify_add_watch), ALLOW(inotify_rm_watch), ALLOW(fanotify_init),
    ALLOW(fanotify_mark), ALLOW(name_to_handle_at), ALLOW(fstatfs), ALLOW(dup),
    ALLOW_IF(sched_setattr, 0, 0), ALLOW_IF(sched_getattr, 0, 0),
    /* For `release_later`. Unlike one for datagrams, such a socket reaches only its peer. */
    ALLOW_MASKED(socketpair, 1, ~(uint32_t)SOCK_CLOEXEC, SOCK_SEQPACKET),
    ALLOW_IF(fcntl, 1, F_OFD_GETLK),
};
static const struct call_rule init[] = {
    /* Its Landlock layer keeps these to the workload's processes. */
    ALLOW(ptrace), ALLOW(wait4), ALLOW(waitid), ALLOW(process_vm_readv), ALLOW(process_vm_writev),
    ALLOW(kill), ALLOW(rt_sigqueueinfo), ALLOW(getsid), ALLOW(kcmp), ALLOW(pidfd_open), ALLOW(pidfd_getfd),
    ALLOW_MASKED(ioctl, 1, 0xff00, SECCOMP_IOC_MAGIC << 8),
    ALLOW(openat2), ALLOW(getxattr), ALLOW(getsockopt), ALLOW(statfs), ALLOW(fstatfs),
    ALLOW(rt_sigaction), ALLOW_IF(prlimit64, 1, RLIMIT_LOCKS), /* see init/call_mark.h */
    ALLOW(memfd_create), ALLOW(socketpair), /* for a question */
};
static const struct call_rule cleanup[] = {
    ALLOW(fgetxattr), /* for the marks in a draft's upper layer */
    ALLOW(renameat), ALLOW(renameat2), OLDER(ALLOW(unlink), ALLOW(rmdir)) ALLOW(unlinkat),
    ALLOW(name_to_handle_at), ALLOW(fstatfs), ALLOW_THREADS,
};
static const struct call_rule git[] = {
    OLDER(ALLOW(open)) ALLOW(openat), ALLOW(openat2), ALLOW(mkdirat), ALLOW(unlinkat),
    ALLOW(renameat), ALLOW(renameat2), ALLOW(linkat), ALLOW(symlinkat), ALLOW(utimensat),
    ALLOW(pwrite64), ALLOW(ftruncate), ALLOW(fsync), ALLOW(fstatfs), ALLOW(memfd_create),
    ALLOW(fchmod), ALLOW_IF(fcntl, 1, F_SETFL), ALLOW_PAUSES,
};
/* It changes modes, owners and times only through descriptors, which Landlock has let it open. */
static const struct call_rule keeper[] = {
    ALLOW(openat), ALLOW(openat2), OLDER(ALLOW(open)) ALLOW(mkdirat), ALLOW(symlinkat),
    ALLOW(renameat), ALLOW(renameat2), ALLOW(unlinkat), ALLOW(fchmod), ALLOW(fchown),
    ALLOW_IF(utimensat, 1, NULL_POINTER), ALLOW(flock), ALLOW_IF(fcntl, 1, F_DUPFD_CLOEXEC),
};
static const struct call_rule monitor[] = {
    ALLOW_RELAYING, ALLOW_EPOLL, ALLOW(uname),
    ALLOW(accept4), ALLOW(getsockopt), ALLOW(memfd_create), /* for `ambit ps` and the approver */
};
/* Root's joiner, until it has connected. It can then only become nobody, and narrow its layers. */
static const struct call_rule connect_calls[] = {
    ALLOW_SOCKETS(AF_UNIX), ALLOW(connect), ALLOW(getsockopt),
    ALLOW(rt_sigaction), ALLOW(umask), ALLOW(fstatfs), ALLOW(fchmod), /* for the caller's pipes */
    ALLOW_IF(prctl, 0, PR_SET_KEEPCAPS), ALLOW_IF(prctl, 0, PR_SET_DUMPABLE),
    ALLOW_IF(setgid, 0, NOBODY_ID), ALLOW_IF(setuid, 0, NOBODY_ID), ALLOW(getresgid),
    ALLOW(getresuid), ALLOW(capget), ALLOW(capset), ALLOW_IF(prctl, 0, PR_SET_SECCOMP),
    ALLOW(landlock_create_ruleset), ALLOW(landlock_restrict_self), ALLOW_JOINING,
};
static const struct call_rule joiner[] = {ALLOW_JOINING};
/* It makes its sockets in the sandbox's network namespace. */
static const struct call_rule bridge[] = {
    ALLOW_SOCKETS(AF_INET), ALLOW_SOCKETS(AF_INET6), ALLOW(connect), ALLOW(accept4),
    ALLOW(setsockopt), ALLOW(shutdown), ALLOW(memfd_create), ALLOW(socketpair),
    ALLOW(pipe2), ALLOW(tee),
};
/* It forks a child, which tries to make a user namespace. */
static const struct call_rule explain[] = {
    ALLOW_MASKED(clone, 0, ~(uint32_t)(CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID), SIGCHLD),
    OLDER(ALLOW(fork)) ALLOW(set_robust_list), ALLOW(set_tid_address),
    ALLOW_IF(unshare, 0, CLONE_NEWUSER), ALLOW(wait4), ALLOW_PAUSES,
};

static const struct call_rule changing_modes[] = {OLDER(ALLOW(chmod)) ALLOW(fchmodat)};
static const struct call_rule serving_joiners[] = {
    ALLOW_EPOLL, ALLOW(socketpair), ALLOW(accept4), ALLOW(chdir), ALLOW_IF(fcntl, 1, F_SETFL),
    ALLOW_OPEN(O_WRONLY | O_RDWR | O_CREAT, O_RDWR), /* /dev/ptmx */
    ALLOW_IF(ioctl, 1, TIOCSPTLCK), ALLOW_IF(ioctl, 1, TIOCGPTPEER),
};
static const struct call_rule making_sockets[] = {
    ALLOW_SOCKETS(AF_INET), ALLOW_SOCKETS(AF_INET6), ALLOW(setsockopt), ALLOW(bind), ALLOW(listen),
};
/* It can open for writing only a file that it makes by that very call. */
static const struct call_rule keeping_changes[] = {
    ALLOW_OPEN(O_CREAT | O_EXCL, O_CREAT | O_EXCL), OLDER(ALLOW(mkdir)) ALLOW(mkdirat),
    ALLOW(ftruncate), ALLOW(umask), ALLOW(dup), ALLOW(fstatfs),
    ALLOW(syncfs), ALLOW(clock_getres), ALLOW_PAUSES,
    ALLOW(landlock_create_ruleset), ALLOW(landlock_add_rule), ALLOW(landlock_restrict_self),
};
static const struct call_rule looking_up_users[] = {
    ALLOW_SOCKETS(AF_UNIX), ALLOW(connect), ALLOW(getsockopt), ALLOW_IF(fcntl, 1, F_SETFL),
};
/* clang-format on */

/* One for each bit of `enum service_need`. */
static const call_set needed_calls[] = {CALL_SET(changing_modes), CALL_SET(serving_joiners),
                                        CALL_SET(keeping_changes), CALL_SET(making_sockets),
                                        CALL_SET(looking_up_users)};

static const struct service_rights {
    call_set calls;
    uint32_t anywhere; /* the Landlock rights that it keeps on every path */
    bool signals;      /* it may signal processes outside its own Landlock layer */
    bool is_optional;  /* it also works on a host, or in a sandbox, that refuses these layers */
    bool is_spared;    /* a refused call only fails: libraries try many, and no failure can grant */
} rights[SERVICE_KINDS] = {
    [SERVICE_AUDIT] = {.calls = CALL_SET(audit)},
    [SERVICE_VERIFY] = {CALL_SET(verify), .is_spared = true},
    [SERVICE_PREPARE] = {CALL_SET(prepare), .anywhere = RIGHTS_TO_READ},
    [SERVICE_HOLD] = {.calls = CALL_SET(hold)},
    [SERVICE_PLANNER] = {CALL_SET(planner), .anywhere = RIGHTS_TO_READ},
    [SERVICE_INIT] = {.calls = CALL_SET(init)},
    [SERVICE_CLEANUP] = {CALL_SET(cleanup), .anywhere = RIGHTS_TO_READ},
    [SERVICE_GIT] = {.calls = CALL_SET(git)},
    [SERVICE_KEEPER] = {.calls = CALL_SET(keeper)},
    [SERVICE_MONITOR] = {.calls = CALL_SET(monitor)},
    /* The gate loads a filter of its own, and narrows this layer once its libraries are loaded. */
    [SERVICE_GATE_STARTER] = {.anywhere = RIGHTS_TO_READ | RIGHT_EXECUTE | RIGHT_RESOLVE_UNIX},
    [SERVICE_CONNECT] = {CALL_SET(connect_calls), RIGHT_RESOLVE_UNIX, .signals = true,
                         .is_optional = true},
    [SERVICE_JOINER] = {CALL_SET(joiner), .signals = true, .is_optional = true},
    [SERVICE_EXPLAIN] = {CALL_SET(explain), RIGHT_READ_FILE, .is_optional = true},
    [SERVICE_BRIDGE] = {.calls = CALL_SET(bridge)},
    [SERVICE_HELP] = {.is_optional = true},
};

static void check(enum service_kind kind, int result, const char *action)
{
    const bool is_missing = errno == ENOSYS || errno == EOPNOTSUPP;
    if (result == 0 ||
        (rights[kind].is_optional && (is_missing || errno == EPERM || errno == E2BIG)))
        return;
    if (is_missing)
        fail("cannot %s: %m; use Linux 6.1 or later, with landlock in `lsm=`", action);
    must(result, action);
}

struct file_rules service_files(enum service_kind kind)
{
    return file_rules_open(rights[kind].anywhere,
                           rights[kind].signals ? SCOPE_ABSTRACT_SOCKETS : ALL_SCOPES);
}

void service_confine_files(enum service_kind kind, const struct file_rules *rules)
{
    check(kind, file_rules_apply(rules), "apply the Landlock rules");
}

void service_confine_calls(enum service_kind kind, unsigned needs)
{
    call_set sets[1 + COUNT_OF(needed_calls)] = {rights[kind].calls};
    for (size_t i = 0; i < COUNT_OF(needed_calls); i++)
        if (needs & (1U << i))
            sets[1 + i] = needed_calls[i];
    const uint32_t refusal =
        rights[kind].is_spared ? SECCOMP_RET_ERRNO | EPERM : SECCOMP_RET_KILL_PROCESS;
    check(kind, call_rules_apply(sets, COUNT_OF(sets), refusal), "load a service's seccomp filter");
}

void service_confine(enum service_kind kind)
{
    const struct file_rules rules = service_files(kind);
    service_confine_files(kind, &rules);
    service_confine_calls(kind, 0);
}
