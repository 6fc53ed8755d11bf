/*
 * This module reads and writes the registers of a thread in a ptrace stop, on x86-64 and on
 * aarch64. Init calls it with the workload's user and no capability.
 *
 * A thread can be killed at any moment. These functions then return false, and its death follows.
 */
#pragma once

#include <linux/seccomp.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

/* The kernel's `user_regs_struct`. */
typedef struct {
#ifdef __x86_64__
    unsigned long long r15, r14, r13, r12, rbp, rbx, r11, r10, r9, r8, rax, rcx, rdx, rsi, rdi;
    unsigned long long orig_rax, rip, cs, eflags, rsp, ss, segments[6];
#else
    unsigned long long regs[31], sp, pc, pstate;
#endif
} registers;

/* `ptrace`, with the types that callers have. Any error but the thread's death fails the run. */
bool thread_request(int request, pid_t thread, uintptr_t address, uintptr_t data);

bool registers_read(pid_t thread, registers *values);
bool registers_write(pid_t thread, const registers *values);
/* In a seccomp stop, changes which call is made; -1 makes none. Use it after `registers_write`. */
bool registers_set_call(pid_t thread, int number);

/* On aarch64 the result and the first argument are one register. */
unsigned long long *register_argument(registers *values, size_t position);
unsigned long long *register_result(registers *values);
uint64_t register_stack(const registers *values);
/* The number and the arguments of the call that the thread is making. */
struct seccomp_data register_call(const registers *values);

/* Changes the registers of a thread that has just left a call, so that it makes this one next. */
void registers_call_again(registers *values, const struct seccomp_data *call);

/*
 * For a thread that has stopped for a signal, where `call` is what `register_call` gave. Returns
 * whether the thread has just left that call, and then corrects the first argument.
 *
 * On aarch64 a thread that returns from a signal handler to the end of an interrupted call looks
 * the same, and has lost that argument. The caller must rule that case out.
 */
bool registers_confirm_call(pid_t thread, const registers *values, struct seccomp_data *call);

#ifdef __aarch64__
/* Whether the thread's next instruction makes a system call. If so, moves `values` past it. */
bool registers_step_over_call(pid_t thread, registers *values);
#endif
