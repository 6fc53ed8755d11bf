/* The seccomp programs: in the interpreter for both architectures, and on this kernel. */
#include <errno.h>
#include <fcntl.h>
#include <linux/audit.h>
#include <linux/netlink.h>
#include <netinet/in.h>
#include <sched.h>
#include <seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmocka.h>

#include "compiler/back/seccomp/filter_plan.h"
#include "compiler/front/syscalls/catalog.h"
#include "tests/unit/support/policies.h"

#define UPPER (UINT64_C(1) << 32)
#define IN_PLACE "isolation in-place"
#define SHARED "isolation in-place shared-network"
#define DIRECT "network direct"

static struct arena arena;
static const enum bundle_arch arches[] = {ARCH_X86_64, ARCH_AARCH64};

struct example {
    const char *rules;
    const char *call;
    uint64_t arguments[4];
    int error; /* 0 if the call is allowed */
};

static const struct example allowlist_examples[] = {
    {"", "getpid", {0}, 0},
    {"", "mseal", {0}, 0},
    {"", "ptrace", {0}, EPERM},
    {"syscall @debug", "ptrace", {0}, 0},
    {"syscall ptrace\ndeny syscall @debug", "ptrace", {0}, EPERM},
    {"", "clone3", {0}, ENOSYS},
    {"", "io_uring_setup", {0}, ENOSYS},
    {"", "memfd_create", {0}, ENOSYS},
    {"run any", "memfd_create", {0}, 0},
    {"run any\ndeny syscall memfd_create", "memfd_create", {0}, ENOSYS},
    {"", "clone", {CLONE_VM | CLONE_THREAD}, 0},
    {"", "clone", {CLONE_NEWUSER}, EPERM},
    {"syscall @namespaces", "clone", {CLONE_NEWUSER}, 0},
    {"syscall @namespaces\ndeny syscall unshare", "clone", {CLONE_NEWUSER}, EPERM},
    {"syscall @namespaces\ndeny syscall unshare", "clone3", {0}, ENOSYS},
    {"", "ioctl", {-1, TIOCGWINSZ}, 0},
    {"", "ioctl", {-1, TIOCSTI}, EPERM},
    {"syscall ioctl", "ioctl", {-1, UPPER | TIOCSTI}, EPERM},
    {"", "socket", {AF_UNIX, SOCK_DGRAM}, 0},
    {"", "socket", {AF_INET6, SOCK_STREAM | SOCK_CLOEXEC, IPPROTO_TCP}, 0},
    {"", "socket", {AF_NETLINK, SOCK_RAW, NETLINK_ROUTE}, 0},
    {"", "socket", {AF_NETLINK, SOCK_RAW, NETLINK_AUDIT}, EPROTONOSUPPORT},
    {"", "socket", {AF_PACKET, SOCK_RAW}, EAFNOSUPPORT},
    {"", "socket", {UPPER | AF_PACKET, SOCK_RAW}, EAFNOSUPPORT},
    {"", "socket", {AF_INET, SOCK_RAW, IPPROTO_TCP}, EPERM},
    {"", "socket", {AF_INET, SOCK_DGRAM, IPPROTO_ICMP}, EPROTONOSUPPORT},
    {"", "socket", {AF_INET, UPPER | SOCK_STREAM, IPPROTO_MPTCP}, EPROTONOSUPPORT},
    {"", "shmdt", {0}, 0},
    {IN_PLACE, "shmdt", {0}, EPERM},
    {IN_PLACE, "socket", {AF_INET, SOCK_STREAM}, EPERM},
    {SHARED, "socket", {AF_INET, SOCK_STREAM}, 0},
    {SHARED, "socket", {AF_UNIX, SOCK_STREAM}, EPERM},
    {IN_PLACE, "socketpair", {AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC}, 0},
    {IN_PLACE, "socketpair", {AF_UNIX, SOCK_DGRAM}, EPERM},
    {IN_PLACE, "openat", {-1, 0, O_WRONLY | O_TRUNC}, 0},
    {IN_PLACE, "openat", {-1, 0, O_RDONLY | O_TRUNC}, EPERM},
    {IN_PLACE, "openat", {-1, 0, O_ACCMODE | O_TRUNC}, EPERM},
    {IN_PLACE, "openat2", {0}, ENOSYS},
    {IN_PLACE "\nsyscall @files", "truncate", {0}, EPERM},
    {IN_PLACE "\nsyscall truncate", "truncate", {0}, 0},
    {IN_PLACE, "sched_setparam", {0}, 0},
    {IN_PLACE, "sched_setparam", {INT32_MAX}, EPERM},
    {IN_PLACE "\nsyscall sched_setparam", "sched_setparam", {INT32_MAX}, 0},
    {IN_PLACE, "prlimit64", {INT32_MAX, 0, 0}, 0},
    {IN_PLACE, "prlimit64", {INT32_MAX, 0, UPPER}, EPERM},
    {"", "setsockopt", {-1, IPPROTO_IP, IP_OPTIONS}, 0},
    {DIRECT, "setsockopt", {-1, IPPROTO_IP, IP_TOS}, 0},
    {DIRECT, "setsockopt", {-1, IPPROTO_IP, IP_OPTIONS}, EPERM},
    {DIRECT, "setsockopt", {-1, UPPER | IPPROTO_IPV6, IPV6_RTHDR}, EPERM},
};

static uint32_t action_for(int error)
{
    return error == 0 ? SECCOMP_RET_ALLOW : SECCOMP_RET_ERRNO | (uint32_t)error;
}

static uint32_t interpret(enum bundle_arch arch, seccomp_program program,
                          const struct example *example)
{
    struct seccomp_data data = {.nr = syscall_number(arch, example->call),
                                .arch = filter_audit_arch(arch)};
    memcpy(data.args, example->arguments, sizeof(example->arguments));
    return filter_run(program, &data);
}

static void allowlist_decides_on_both_architectures(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(allowlist_examples) * COUNT_OF(arches); i++) {
        const struct example *example = &allowlist_examples[i / COUNT_OF(arches)];
        const enum bundle_arch arch = arches[i % COUNT_OF(arches)];
        const uint32_t action =
            interpret(arch, compile_rules(&arena, arch, example->rules)->seccomp, example);
        if (action != action_for(example->error))
            fail_msg("%s under `%s` gives %#x", example->call, example->rules, action);
    }
}

/* Makes the call in a child under the program. The wait status has the errno as its exit code. */
static int on_kernel(seccomp_program program, long number, const uint64_t arguments[4])
{
    const pid_t child = fork();
    if (child == 0) {
        const struct sock_fprog loaded = {(uint16_t)program.count, (void *)program.items};
        if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) != 0 ||
            prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &loaded) != 0)
            abort();
        const long result =
            syscall(number, arguments[0], arguments[1], arguments[2], arguments[3], 0, 0);
        syscall(SYS_exit_group, result < 0 ? errno : 0);
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

static void kernel_refuses_what_the_interpreter_does(void **state)
{
    (void)state;
    for (size_t i = 0; i < COUNT_OF(allowlist_examples); i++) {
        const struct example *example = &allowlist_examples[i];
        if (example->error == 0 && strcmp(example->call, "socket") != 0)
            continue;
        const int status =
            on_kernel(compile_rules(&arena, ARCH_NATIVE, example->rules)->seccomp,
                      syscall_number(ARCH_NATIVE, example->call), example->arguments);
        if (!WIFEXITED(status) || WEXITSTATUS(status) != example->error)
            fail_msg("%s under `%s` ends with %#x", example->call, example->rules, status);
    }
}

static void foreign_calls_kill_and_unknown_ones_are_missing(void **state)
{
    (void)state;
    const seccomp_program program = compile_rules(&arena, ARCH_NATIVE, "")->seccomp;
    const uint64_t none[4] = {0};
    assert_int_equal(on_kernel(program, SYS_getpid, none), 0);
    assert_int_equal(WEXITSTATUS(on_kernel(program, 1000, none)), ENOSYS);
    assert_int_equal(WTERMSIG(on_kernel(program, X32_BIT | SYS_getpid, none)), SIGSYS);
    assert_int_equal(filter_run(program, &(struct seccomp_data){.arch = AUDIT_ARCH_I386}),
                     SECCOMP_RET_KILL_PROCESS);
}

static void added_programs_refuse_only_their_own_calls(void **state)
{
    (void)state;
    static const struct example setid[] = {
        {"", "fchmodat", {0, 0, 01777}, 0},
        {"", "fchmodat", {0, 0, 04755}, EPERM},
        {"", "fchmodat2", {0, 0, 02755}, EPERM},
        {"", "mkdirat", {0, 0, 02755}, 0},
        {"", "openat", {0, 0, O_RDONLY, 04755}, 0},
        {"", "openat", {0, 0, O_CREAT, 04755}, EPERM},
        {"", "openat", {0, 0, O_TMPFILE, 04755}, EPERM},
        {"", "openat2", {0}, ENOSYS},
        {"", "fsetxattr", {0}, 0},
        {"syscall @namespaces", "fsetxattr", {0}, EOPNOTSUPP},
    };
    const struct example local = {"", "socket", {AF_UNIX, SOCK_STREAM}, 0};
    const struct example remote = {"", "socket", {AF_INET, SOCK_STREAM}, 0};
    const struct example exec = {.call = "execveat"};
    const struct example dial = {.call = "connect"};
    for (size_t a = 0; a < COUNT_OF(arches); a++) {
        const enum bundle_arch arch = arches[a];
        for (size_t i = 0; i < COUNT_OF(setid); i++)
            assert_int_equal(interpret(arch,
                                       compile_rules(&arena, arch, setid[i].rules)->seccomp_setid,
                                       &setid[i]),
                             action_for(setid[i].error));

        const struct bundle *direct = compile_rules(&arena, arch, DIRECT);
        assert_int_equal(interpret(arch, direct->seccomp_no_unix, &local), action_for(EPERM));
        assert_int_equal(interpret(arch, direct->seccomp_no_unix, &remote), SECCOMP_RET_ALLOW);
        assert_int_equal(direct->seccomp_watch_connect.count, 0);

        const struct bundle *gated = compile_rules(&arena, arch, "connect a.test");
        assert_int_equal(interpret(arch, gated->seccomp_watch_exec, &exec), SECCOMP_RET_USER_NOTIF);
        assert_int_equal(interpret(arch, gated->seccomp_watch_exec, &dial), SECCOMP_RET_ALLOW);
        assert_int_equal(interpret(arch, gated->seccomp_watch_connect, &dial),
                         SECCOMP_RET_USER_NOTIF);
    }
}

static void rules_that_cannot_hold_do_not_compile(void **state)
{
    (void)state;
    static const char *const refused[] = {"deny syscall execve", "deny syscall @core",
                                          "syscall clone3", (DIRECT "\nsyscall @io_uring"),
                                          (IN_PLACE "\nsyscall io_uring_setup")};
    for (size_t i = 0; i < COUNT_OF(refused); i++)
        assert_null(try_rules(&arena, ARCH_NATIVE, refused[i]));
    assert_non_null(try_rules(&arena, ARCH_NATIVE, "deny syscall @fork\nsyscall @io_uring"));
}

static void catalog_has_each_call_once(void **state)
{
    (void)state;
    for (size_t i = 0; i < syscall_group_count; i++) {
        for (const char *const *call = syscall_groups[i].calls; *call != NULL; call++) {
            assert_ptr_equal(syscall_group_of(*call), &syscall_groups[i]);
            assert_in_range(syscall_number(ARCH_X86_64, *call), 0, CALL_NUMBERS - 1);
        }
    }
    for (uint32_t number = 0; number <= 456; number++) {
        char *name = seccomp_syscall_resolve_num_arch(SCMP_ARCH_AARCH64, (int)number);
        if (name != NULL)
            assert_string_equal(syscall_name(ARCH_AARCH64, number), name);
        free(name);
    }
}

/* Many scattered denials make a program long enough to need far jumps. */
static void random_policies_match_their_decisions(void **state)
{
    (void)state;
    for (uint32_t round = 0; round < 12; round++) {
        const char *rules = "";
        for (size_t i = syscall_group_count; syscall_name_at(i) != NULL; i++)
            if (random_below(24) < round &&
                !(syscall_group_of(syscall_name_at(i))->flags & GROUP_ESSENTIAL))
                rules = arena_format(&arena, "%sdeny syscall %s\n", rules, syscall_name_at(i));
        const enum bundle_arch arch = arches[round % COUNT_OF(arches)];
        const struct bundle *bundle = compile_rules(&arena, arch, rules);
        for (size_t i = syscall_group_count; syscall_name_at(i) != NULL; i++) {
            const struct example example = {.call = syscall_name_at(i)};
            const struct syscall_decision decision = syscall_decide(&bundle->policy, example.call);
            if (decision.verdict != SYSCALL_CONDITIONAL && syscall_number(arch, example.call) >= 0)
                assert_int_equal(interpret(arch, bundle->seccomp, &example),
                                 action_for(decision.error));
        }
    }
}

static void proof_notices_a_changed_instruction(void **state)
{
    (void)state;
    const seccomp_program program = compile_rules(&arena, ARCH_NATIVE, "")->seccomp;
    struct sock_filter *code = arena_alloc(&arena, program.count, sizeof(*code));
    const seccomp_program changed = {code, program.count};
    memcpy(code, program.items, program.count * sizeof(*code));
    assert_true(filter_equivalent(changed, (seccomp_stack){&program, 1}));
    for (size_t i = 0; i < program.count; i++) {
        if (BPF_CLASS(code[i].code) != BPF_JMP || code[i].jt == code[i].jf)
            continue;
        code[i].jt = program.items[i].jf;
        code[i].jf = program.items[i].jt;
        assert_false(filter_equivalent(changed, (seccomp_stack){&program, 1}));
        code[i] = program.items[i];
    }
}

enum {
    TESTED_WORDS = 3,
    LARGEST_OPERAND = 3
};

/* One test of each word, in turn. Each may go on, or end in one of two answers. */
static seccomp_program random_program(struct sock_filter code[2 * TESTED_WORDS + 2])
{
    static const uint32_t words[TESTED_WORDS] = {offsetof(struct seccomp_data, arch),
                                                 offsetof(struct seccomp_data, nr),
                                                 offsetof(struct seccomp_data, args)};
    static const uint16_t tests[] = {BPF_JEQ, BPF_JGE, BPF_JGT};
    size_t count = 0;
    for (uint32_t left = TESTED_WORDS; left > 0; left--) {
        const uint8_t targets[] = {0, (uint8_t)(2 * left - 2), (uint8_t)(2 * left - 1)};
        code[count++] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, RANDOM_OF(words));
        code[count++] = (struct sock_filter){BPF_JMP | BPF_K | RANDOM_OF(tests), RANDOM_OF(targets),
                                             RANDOM_OF(targets), random_below(LARGEST_OPERAND + 1)};
    }
    code[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
    code[count++] = (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO);
    return (seccomp_program){code, count};
}

static bool interpreter_agrees(seccomp_program a, seccomp_program b)
{
    const uint32_t values = LARGEST_OPERAND + 2;
    for (uint32_t i = 0; i < values * values * values; i++) {
        const struct seccomp_data data = {
            .nr = (int)(i % values), .arch = i / values % values, .args = {i / values / values}};
        if (filter_run(a, &data) != filter_run(b, &data))
            return false;
    }
    return true;
}

static void proof_agrees_with_trying_every_input(void **state)
{
    (void)state;
    size_t seen[2] = {0};
    for (int pair = 0; pair < 5000; pair++) {
        struct sock_filter code[2][2 * TESTED_WORDS + 2];
        const seccomp_program a = random_program(code[0]);
        const seccomp_program b = random_program(code[1]);
        if (pair % 2 == 0) { /* all but one instruction in common */
            const size_t kept = random_below(2 * TESTED_WORDS);
            for (size_t i = 0; i < a.count; i++)
                code[1][i] = code[i == kept][i];
        }
        const bool same = interpreter_agrees(a, b);
        assert_int_equal(filter_equivalent(a, (seccomp_stack){&b, 1}), same);
        seen[same]++;
    }
    assert_true(seen[false] > 1000 && seen[true] > 1000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allowlist_decides_on_both_architectures),
        cmocka_unit_test(kernel_refuses_what_the_interpreter_does),
        cmocka_unit_test(foreign_calls_kill_and_unknown_ones_are_missing),
        cmocka_unit_test(added_programs_refuse_only_their_own_calls),
        cmocka_unit_test(rules_that_cannot_hold_do_not_compile),
        cmocka_unit_test(catalog_has_each_call_once),
        cmocka_unit_test(random_policies_match_their_decisions),
        cmocka_unit_test(proof_notices_a_changed_instruction),
        cmocka_unit_test(proof_agrees_with_trying_every_input),
    };
    const int failed = cmocka_run_group_tests(tests, NULL, NULL);
    arena_free(&arena);
    return failed;
}
