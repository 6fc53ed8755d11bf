/*
 * This file wraps the ptrace requests for registers, for each architecture. Init calls it with the
 * workload's user and no capability.
 */
#include "enforcer/services/init/intercept/registers.h"

#include <elf.h>
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include <linux/ptrace.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/host/caller.h"

bool thread_request(int request, pid_t thread, uintptr_t address, uintptr_t data)
{
    const long result = syscall(SYS_ptrace, request, thread, address, data);
    if (result < 0 && errno != ESRCH)
        fail("cannot trace the workload: %m");
    return result >= 0;
}

#ifdef __x86_64__

enum {
    CALL_INSTRUCTION_SIZE = 2
};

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

struct seccomp_data register_call(const registers *values)
{
    return (struct seccomp_data){
        .nr = (int)values->orig_rax,
        .args = {values->rdi, values->rsi, values->rdx, values->r10, values->r8, values->r9}};
}

void registers_call_again(registers *values, const struct seccomp_data *call)
{
    for (size_t i = 0; i < COUNT_OF(call->args); i++)
        *register_argument(values, i) = call->args[i];
    values->rip -= CALL_INSTRUCTION_SIZE;
    values->rax = (unsigned long long)call->nr;
    values->orig_rax = (unsigned long long)-1;
}

bool registers_confirm_call(pid_t thread, const registers *values, struct seccomp_data *call)
{
    (void)thread, (void)values;
    return call->nr >= 0;
}

#else

enum {
    CALL_INSTRUCTION_SIZE = 4,
    NUMBER_REGISTER = 8
};
static const uint32_t CALL_INSTRUCTION = 0xd4000001; /* svc #0 */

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

struct seccomp_data register_call(const registers *values)
{
    struct seccomp_data call = {.nr = (int)values->regs[NUMBER_REGISTER]};
    memcpy(call.args, values->regs, sizeof(call.args));
    return call;
}

void registers_call_again(registers *values, const struct seccomp_data *call)
{
    memcpy(values->regs, call->args, sizeof(call->args));
    values->pc -= CALL_INSTRUCTION_SIZE;
    values->regs[NUMBER_REGISTER] = (unsigned long long)call->nr;
}

static bool makes_call_at(pid_t thread, uint64_t address)
{
    uint32_t instruction = 0;
    return caller_read(thread, address, &instruction, sizeof(instruction)) &&
           instruction == CALL_INSTRUCTION;
}

/*
 * The result has replaced the first argument. The kernel keeps a copy, but shows it only for a stop
 * at the entry of a call. It tells the kinds of stop apart by the signal's code, so init changes
 * that code for a moment. A copy that equals the result may have been overwritten, and is not used.
 */
bool registers_confirm_call(pid_t thread, const registers *values, struct seccomp_data *call)
{
    const siginfo_t entry = {.si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8};
    siginfo_t signal;
    struct ptrace_syscall_info info = {0};
    if (!makes_call_at(thread, values->pc - CALL_INSTRUCTION_SIZE) ||
        !thread_request(PTRACE_GETSIGINFO, thread, 0, (uintptr_t)&signal) ||
        !thread_request(PTRACE_SETSIGINFO, thread, 0, (uintptr_t)&entry))
        return false;
    thread_request(PTRACE_GET_SYSCALL_INFO, thread, sizeof(info), (uintptr_t)&info);
    call->args[0] = info.seccomp.args[0];
    return thread_request(PTRACE_SETSIGINFO, thread, 0, (uintptr_t)&signal) &&
           info.op == PTRACE_SYSCALL_INFO_SECCOMP && call->args[0] != values->regs[0];
}

bool registers_step_over_call(pid_t thread, registers *values)
{
    if (!makes_call_at(thread, values->pc))
        return false;
    values->pc += CALL_INSTRUCTION_SIZE;
    return true;
}

#endif
