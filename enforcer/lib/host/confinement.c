/*
 * Builds a process's own Landlock layer and seccomp filter. The filter is put together here, since
 * libseccomp would take longer than the rest of a service's start.
 */
#include "enforcer/lib/host/confinement.h"

#include <errno.h>
#include <linux/audit.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/host/transient_error.h"

#if defined(__x86_64__)
#define NATIVE_ABI AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define NATIVE_ABI AUDIT_ARCH_AARCH64
#endif

enum {
    LAST_CALL_OF_LINUX_6_1 = 450 /* on both architectures */
};

struct file_rules file_rules_open(uint32_t anywhere, uint64_t scopes)
{
    const int abi =
        (int)syscall(SYS_landlock_create_ruleset, NULL, 0, LANDLOCK_CREATE_RULESET_VERSION);
    const uint32_t unknown = (abi < ABI_REFER ? RIGHT_REFER : 0) |
                             (abi < ABI_TRUNCATE ? RIGHT_TRUNCATE : 0) |
                             (abi < ABI_IOCTL_DEV ? RIGHT_IOCTL_DEV : 0) |
                             (abi < ABI_RESOLVE_UNIX ? RIGHT_RESOLVE_UNIX : 0);
    const uint32_t handled = ALL_RIGHTS & ~unknown & ~anywhere;
    const uint64_t attributes[] = {handled, 0, abi >= ABI_SCOPES ? scopes : 0};
    const int ruleset =
        (int)syscall(SYS_landlock_create_ruleset, attributes, sizeof(attributes), 0);
    return (struct file_rules){ruleset, abi, errno, handled};
}

void file_rules_allow_open(const struct file_rules *rules, int file, uint32_t rights)
{
    struct stat status;
    if (rules->ruleset >= 0 &&
        (fstat(file, &status) < 0 || ruleset_allow(rules->ruleset, rules->abi, file, status.st_mode,
                                                   rights & rules->handled) < 0))
        fail("cannot add a Landlock rule: %m");
}

void file_rules_allow(const struct file_rules *rules, const char *path, uint32_t rights)
{
    CLOSING const int file = rules->ruleset < 0 ? -1 : open(path, O_PATH | O_CLOEXEC);
    if (file >= 0)
        file_rules_allow_open(rules, file, rights);
    else if (rules->ruleset >= 0 && is_transient_error(errno))
        fail("cannot add a Landlock rule for %s: %m", path);
}

int file_rules_apply(const struct file_rules *rules)
{
    CLOSING const int ruleset = rules->ruleset;
    errno = rules->error;
    return ruleset < 0 ? -1 : (int)syscall(SYS_landlock_restrict_self, ruleset, 0);
}

/* clang-format off */
static const struct call_rule basic[] = {
    /* Descriptors that the process has. No command of `fcntl` here can aim a signal. */
    ALLOW(read), ALLOW(write), ALLOW(recvmsg), ALLOW(sendmsg), ALLOW(recvfrom), ALLOW(sendto),
    ALLOW(close), ALLOW(readv), ALLOW(writev), ALLOW(pread64), ALLOW(lseek), ALLOW(ppoll),
    OLDER(ALLOW(poll))
    ALLOW_MASKED(fcntl, 1, ~3U, 0), /* F_DUPFD, F_GETFD, F_SETFD and F_GETFL */
    /* Before it prints to a device, the C library asks whether that is a terminal. */
    ALLOW_IF(ioctl, 1, TCGETS), ALLOW_IF(ioctl, 1, TERMINAL_GET_2), ALLOW_IF(ioctl, 1, TIOCGWINSZ),
    /* Looking at files. Landlock decides which may be opened. */
    ALLOW(newfstatat), ALLOW(fstat), ALLOW(statx), ALLOW(readlinkat), ALLOW(faccessat),
    ALLOW(faccessat2), ALLOW(getdents64), ALLOW(getcwd),
    OLDER(ALLOW(stat), ALLOW(lstat), ALLOW(readlink), ALLOW(access))
    ALLOW_OPEN(O_WRONLY | O_RDWR | O_CREAT, O_RDONLY),
    /* Memory. `qsort` asks how much there is, and `malloc` draws random numbers. */
    ALLOW(brk), ALLOW(mmap), ALLOW(munmap), ALLOW(mremap), ALLOW(mprotect), ALLOW(madvise),
    ALLOW(futex), ALLOW(sysinfo), ALLOW(getrandom),
    /* The process itself, and the time where the vDSO cannot tell it. */
    ALLOW(getpid), ALLOW(gettid), ALLOW(getuid), ALLOW(geteuid), ALLOW(getgid), ALLOW(getegid),
    ALLOW(rt_sigprocmask), ALLOW(restart_syscall), ALLOW(exit_group), ALLOW(clock_gettime),
    ALLOW(gettimeofday), OLDER(ALLOW(time))
    ALLOW_IF(prlimit64, 0, 0),
};
/* clang-format on */

static const call_set basic_calls = CALL_SET(basic);

typedef LIST(struct sock_filter) program;

static void emit(program *code, uint16_t operation, uint32_t operand)
{
    *PUSH(*code) = (struct sock_filter)BPF_STMT(operation, operand);
}

static void load(program *code, size_t offset)
{
    emit(code, BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset);
}

static void skip(program *code, uint16_t test, uint32_t value, uint8_t if_true, uint8_t if_false)
{
    *PUSH(*code) = (struct sock_filter)BPF_JUMP(BPF_JMP | test | BPF_K, value, if_true, if_false);
}

/* This and the next begin and end with the call's number in the accumulator. */
static void add_if_null(program *code, const struct call_rule *rule)
{
    const size_t argument = offsetof(struct seccomp_data, args) + rule->argument * sizeof(uint64_t);
    skip(code, BPF_JEQ, rule->call, 0, 6);
    load(code, argument);
    skip(code, BPF_JEQ, 0, 0, 3);
    load(code, argument + sizeof(uint32_t));
    skip(code, BPF_JEQ, 0, 0, 1);
    emit(code, BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    load(code, offsetof(struct seccomp_data, nr));
}

static void add_conditional(program *code, const struct call_rule *rule)
{
    skip(code, BPF_JEQ, rule->call, 0, rule->mask == UINT32_MAX ? 4 : 5);
    load(code, offsetof(struct seccomp_data, args) + rule->argument * sizeof(uint64_t));
    if (rule->mask != UINT32_MAX)
        emit(code, BPF_ALU | BPF_AND | BPF_K, rule->mask);
    skip(code, BPF_JEQ, rule->value == OWN_PID ? (uint32_t)getpid() : rule->value, 0, 1);
    emit(code, BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    load(code, offsetof(struct seccomp_data, nr));
}

/*
 * The time that the kernel takes to compile a filter grows with its length. So the plain rules that
 * follow each other share one answer, as far as a jump reaches.
 */
static void add_set(program *code, call_set rules)
{
    for (size_t first = 0, end = 0; first < rules.count; first = end) {
        while (end < rules.count && rules.items[end].mask == 0 && end - first < UINT8_MAX)
            end++;
        for (size_t i = first; i < end; i++)
            skip(code, BPF_JEQ, rules.items[i].call, (uint8_t)(end - i - 1), i + 1 == end);
        if (end > first)
            emit(code, BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
        else if (rules.items[end].value == NULL_POINTER)
            add_if_null(code, &rules.items[end++]);
        else
            add_conditional(code, &rules.items[end++]);
    }
}

int call_rules_apply(const call_set *sets, size_t count, uint32_t refusal)
{
    program code = {0};
    /*
     * The kernel tries a new filter on every call number, to cache its answers, unless the filter
     * looks at an argument. That takes it longer than the cache would ever save.
     */
    load(&code, offsetof(struct seccomp_data, args));
    load(&code, offsetof(struct seccomp_data, arch));
    skip(&code, BPF_JEQ, NATIVE_ABI, 1, 0);
    emit(&code, BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS);
    load(&code, offsetof(struct seccomp_data, nr));
    skip(&code, BPF_JEQ, SYS_clone3, 1, 0);
    skip(&code, BPF_JGT, LAST_CALL_OF_LINUX_6_1, 0, 1);
    emit(&code, BPF_RET | BPF_K, SECCOMP_RET_ERRNO | ENOSYS);
    for (size_t i = 0; i <= count; i++)
        add_set(&code, i == count ? basic_calls : sets[i]);
    emit(&code, BPF_RET | BPF_K, refusal);

    FREEING struct sock_filter *const instructions = code.items;
    const struct sock_fprog filter = {.len = (unsigned short)code.count, .filter = instructions};
    return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter, 0, 0);
}
