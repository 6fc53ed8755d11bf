/*
 * This file wraps the ptrace requests for registers, for each architecture. Init calls it with the
 * workload's user and no capability.
 */
#include "enforcer/services/init/intercept/registers.h"

#include <elf.h>
#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"

bool thread_request(int request, pid_t thread, uintptr_t address, uintptr_t data)
{
    const long result = syscall(SYS_ptrace, request, thread, address, data);
    if (result < 0 && errno != ESRCH)
        fail("cannot trace the workload: %m");
    return result >= 0;
}

#ifdef __x86_64__

bool registers_read(pid_t thread, registers *values)
{
    return thread_request(PTRACE_GETREGS, thread, 0, (uintptr_t)values);
}

bool registers_write(pid_t thread, const registers *values)
{
    return thread_request(PTRACE_SETREGS, thread, 0, (uintptr_t)values);
}

bool registers_set_call(pid_t thread, int number)
{
    return thread_request(PTRACE_POKEUSER, thread, offsetof(registers, orig_rax),
                          (uintptr_t)(intptr_t)number);
}

unsigned long long *register_argument(registers *values, size_t position)
{
    unsigned long long *const arguments[] = {&values->rdi, &values->rsi, &values->rdx,
                                             &values->r10, &values->r8,  &values->r9};
    return arguments[position];
}

unsigned long long *register_result(registers *values)
{
    return &values->rax;
}

uint64_t register_stack(const registers *values)
{
    return values->rsp;
}

uint64_t register_call(const registers *values)
{
    return values->orig_rax;
}

#else

static bool move_set(int request, pid_t thread, uintptr_t set, const void *values, size_t size)
{
    struct iovec part = {(void *)values, size};
    return thread_request(request, thread, set, (uintptr_t)&part);
}

bool registers_read(pid_t thread, registers *values)
{
    return move_set(PTRACE_GETREGSET, thread, NT_PRSTATUS, values, sizeof(*values));
}

bool registers_write(pid_t thread, const registers *values)
{
    return move_set(PTRACE_SETREGSET, thread, NT_PRSTATUS, values, sizeof(*values));
}

bool registers_set_call(pid_t thread, int number)
{
    return move_set(PTRACE_SETREGSET, thread, NT_ARM_SYSTEM_CALL, &number, sizeof(number));
}

unsigned long long *register_argument(registers *values, size_t position)
{
    return &values->regs[position];
}

unsigned long long *register_result(registers *values)
{
    return &values->regs[0];
}

uint64_t register_stack(const registers *values)
{
    return values->sp;
}

uint64_t register_call(const registers *values)
{
    return values->regs[8];
}

#endif
