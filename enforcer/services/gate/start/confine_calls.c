/*
 * This file installs the gate's seccomp filter. The filter is put together here, since libseccomp
 * would take longer than the rest of the start. The gate calls it as it starts, without privilege.
 */
#include "enforcer/services/gate/start/start.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/seccomp.h>
#include <linux/sockios.h>
#include <sched.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "enforcer/lib/base/fail.h"

#if defined(__x86_64__)
#define NATIVE_ABI AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define NATIVE_ABI AUDIT_ARCH_AARCH64
#endif

/* clang-format off */
static const uint32_t always[] = {
    /* Sockets and pipes. The C library binds a netlink socket to sort addresses. */
    SYS_splice, SYS_recvfrom, SYS_sendto, SYS_recvmsg, SYS_sendmsg, SYS_sendmmsg, SYS_accept4,
    SYS_connect, SYS_bind, SYS_shutdown, SYS_getsockname, SYS_getpeername, SYS_getsockopt,
    SYS_setsockopt, SYS_pipe2, SYS_read, SYS_write, SYS_writev, SYS_close,
    /* Waiting */
    SYS_epoll_create1, SYS_epoll_ctl, SYS_epoll_pwait, SYS_eventfd2, SYS_ppoll, SYS_futex,
    SYS_clock_gettime, SYS_gettimeofday, SYS_clock_nanosleep, SYS_restart_syscall,
    /* Memory and threads */
    SYS_brk, SYS_mmap, SYS_mremap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_rseq,
    SYS_set_robust_list, SYS_sched_yield, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_rt_sigreturn,
    SYS_sched_getaffinity, SYS_sigaltstack, SYS_exit, SYS_exit_group,
    /* Name services */
    SYS_fstat, SYS_newfstatat, SYS_statx, SYS_lseek, SYS_pread64, SYS_getdents64, SYS_faccessat,
    SYS_readlinkat, SYS_uname, SYS_getrandom, SYS_getpid, SYS_gettid, SYS_getuid, SYS_geteuid,
    SYS_getgid, SYS_getegid,
#if defined(__x86_64__)
    SYS_epoll_wait, SYS_poll, SYS_stat, SYS_access, SYS_readlink, SYS_time,
#endif
};
/* clang-format on */

/* Allowed when the low 32 bits of one argument, under a mask, have this value. */
static const struct condition {
    uint32_t call;
    uint32_t argument;
    uint32_t mask;
    uint32_t value;
} conditions[] = {
    /* Before its third ABI, Landlock does not stop O_TRUNC. */
    {SYS_openat, 2, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY},
#if defined(__x86_64__)
    {SYS_open, 1, O_ACCMODE | O_CREAT | O_TRUNC, O_RDONLY}, /* musl's way to open */
#endif
    {SYS_clone, 0, CLONE_THREAD, CLONE_THREAD},
    {SYS_socket, 0, UINT32_MAX, AF_INET},
    {SYS_socket, 0, UINT32_MAX, AF_INET6},
    {SYS_socket, 0, UINT32_MAX, AF_UNIX},
    {SYS_socket, 0, UINT32_MAX, AF_NETLINK},
    {SYS_ioctl, 1, UINT32_MAX, FIONREAD},
    {SYS_ioctl, 1, UINT32_MAX, SIOCOUTQ},
    {SYS_ioctl, 1, UINT32_MAX, SIOCGIFINDEX},
    {SYS_fcntl, 1, UINT32_MAX, F_GETFD},
    {SYS_fcntl, 1, UINT32_MAX, F_SETFD},
    {SYS_fcntl, 1, UINT32_MAX, F_GETFL},
    {SYS_fcntl, 1, UINT32_MAX, F_SETFL},
    {SYS_fcntl, 1, UINT32_MAX, F_SETPIPE_SZ},
};

struct program {
    struct sock_filter code[8 + 2 * COUNT_OF(always) + 6 * COUNT_OF(conditions)];
    unsigned short size;
};

static void emit(struct program *program, uint16_t operation, uint32_t operand)
{
    program->code[program->size++] = (struct sock_filter)BPF_STMT(operation, operand);
}

static void load(struct program *program, size_t offset)
{
    emit(program, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset);
}

static void skip_by_value(struct program *program, uint32_t value, uint8_t equal, uint8_t unequal)
{
    program->code[program->size++] =
        (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, value, equal, unequal);
}

static void allow_if_equal(struct program *program, uint32_t value)
{
    skip_by_value(program, value, 0, 1);
    emit(program, BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
}

static void allow_on_condition(struct program *program, const struct condition *condition)
{
    load(program, offsetof(struct seccomp_data, nr));
    skip_by_value(program, condition->call, 0, 4);
    load(program, offsetof(struct seccomp_data, args) + condition->argument * sizeof(uint64_t));
    emit(program, BPF_ALU | BPF_AND | BPF_K, condition->mask);
    allow_if_equal(program, condition->value);
}

void confine_calls(void)
{
    struct program program = {.size = 0};
    load(&program, offsetof(struct seccomp_data, arch));
    skip_by_value(&program, NATIVE_ABI, 1, 0);
    emit(&program, BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    load(&program, offsetof(struct seccomp_data, nr));
    for (size_t i = 0; i < COUNT_OF(always); i++)
        allow_if_equal(&program, always[i]);
    for (size_t i = 0; i < COUNT_OF(conditions); i++)
        allow_on_condition(&program, &conditions[i]);
    /* Libraries fall back from a call that seems not to exist, as from clone3 to clone. */
    emit(&program, BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS);

    const struct sock_fprog filter = {.len = program.size, .filter = program.code};
    must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter), "install the seccomp filter");
}

void confine_process(void)
{
    must(prctl(PR_SET_DUMPABLE, 0, 0, 0, 0), "shut out debuggers");
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "give up new privileges");
}
