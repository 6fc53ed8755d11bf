/*
 * This file builds and installs the seccomp filter that stops the job at the calls that are
 * watched.
 */
#include "compiler/tools/learn/watch/watch_filter.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "compiler/back/seccomp/filter_plan.h"
#include "compiler/front/syscalls/catalog.h"
#include "enforcer/lib/base/fail.h"

static void index_calls(struct watched *by_number, const struct watched *table)
{
    for (; table->name != NULL; table++) {
        const int number = syscall_number(ARCH_NATIVE, table->name);
        if (number >= 0)
            by_number[number] = *table;
    }
}

const struct watched *watch_filter_entry(uint64_t number)
{
    static struct watched by_number[CALL_NUMBERS];
    static bool indexed;
    if (!indexed) {
        for (size_t i = 0; i < file_call_count; i++)
            by_number[file_calls[i].number] = watched_file_call(&file_calls[i]);
        index_calls(by_number, watched_other_calls);
        index_calls(by_number, watched_socket_calls);
        indexed = true;
    }
    return number < CALL_NUMBERS && by_number[number].enter != NULL ? &by_number[number] : NULL;
}

static uint32_t action_for(uint32_t number)
{
    static const struct policy no_rules;
    const char *name = syscall_name(ARCH_NATIVE, number);
    if (name == NULL)
        return SECCOMP_RET_ALLOW;
    /* These two hide what they do from a tracer. A sandbox gives the same answer. */
    if (strcmp(name, "io_uring_setup") == 0 || strcmp(name, "clone3") == 0)
        return SECCOMP_RET_ERRNO | ENOSYS;
    const bool stops = watch_filter_entry(number) != NULL || strcmp(name, "socket") == 0 ||
                       syscall_decide(&no_rules, name).verdict == SYSCALL_REFUSED;
    return stops ? SECCOMP_RET_TRACE : SECCOMP_RET_ALLOW;
}

#define LOAD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

/* Another ABI always stops, and `mmap` stops only for code. */
void watch_filter_install(void)
{
    const struct sock_filter start[] = {
        LOAD(arch),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, filter_audit_arch(ARCH_NATIVE), 1, 0),
        RETURN(SECCOMP_RET_TRACE),
        LOAD(nr),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mmap, 0, 4),
        LOAD(args[2]),
        BPF_JUMP(BPF_JMP | BPF_JSET | BPF_K, PROT_EXEC, 0, 1),
        RETURN(SECCOMP_RET_TRACE),
        RETURN(SECCOMP_RET_ALLOW),
    };
    struct sock_filter code[COUNT_OF(start) + 2 * CALL_NUMBERS + 1];
    struct sock_filter *next = mempcpy(code, start, sizeof(start));
    for (uint32_t number = 0; number < CALL_NUMBERS; number++) {
        const uint32_t action = action_for(number);
        if (action == SECCOMP_RET_ALLOW)
            continue;
        *next++ = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1);
        *next++ = (struct sock_filter)RETURN(action);
    }
    *next++ = (struct sock_filter)RETURN(SECCOMP_RET_ALLOW);

    const struct sock_fprog program = {(unsigned short)(next - code), code};
    must(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), "forbid new privileges");
    must(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "load the filter that watches");
}
