/*
 * This module reads and writes the registers of a thread in a ptrace stop, on x86-64 and on
 * aarch64. Init calls it with the workload's user and no capability.
 *
 * A thread can be killed at any moment. These functions then return false, and its death follows.
 */
#pragma once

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
uint64_t register_call(const registers *values);
