/*
 * This file interprets the part of classic BPF that Ambit's seccomp programs use, and lists the
 * calls that the kernel refuses whatever seccomp says. The services and the compiler call it; it
 * makes no system call, and needs no rights.
 */
#include "enforcer/lib/match/call.h"

#include <string.h>

#include "enforcer/lib/bundle/rules.h"

uint32_t filter_run(seccomp_program program, const struct seccomp_data *data)
{
    uint32_t value = 0;
    for (size_t at = 0; at < program.count; at++) {
        const struct sock_filter *step = &program.items[at];
        switch (step->code) {
        case BPF_RET | BPF_K:
            return step->k;
        case BPF_LD | BPF_W | BPF_ABS:
            if (step->k % sizeof(value) != 0 || step->k >= sizeof(*data))
                return SECCOMP_RET_KILL_PROCESS;
            memcpy(&value, (const char *)data + step->k, sizeof(value));
            break;
        case BPF_ALU | BPF_AND | BPF_K:
            value &= step->k;
            break;
        case BPF_JMP | BPF_JA:
            at += step->k;
            break;
        case BPF_JMP | BPF_JEQ | BPF_K:
            at += value == step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JGE | BPF_K:
            at += value >= step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JGT | BPF_K:
            at += value > step->k ? step->jt : step->jf;
            break;
        case BPF_JMP | BPF_JSET | BPF_K:
            at += value & step->k ? step->jt : step->jf;
            break;
        default:
            return SECCOMP_RET_KILL_PROCESS;
        }
    }
    return SECCOMP_RET_KILL_PROCESS;
}

const char *futile_call(const char *name)
{
    static const char *const mounting[] = {"mount", "move_mount", "pivot_root", "umount2"};
    static const char *const privileged[] = {
        "acct",       "delete_module", "finit_module", "init_module", "kexec_file_load",
        "kexec_load", "settimeofday",  "swapoff",      "swapon",      "vhangup"};
    for (size_t i = 0; i < COUNT_OF(mounting); i++)
        if (strcmp(name, mounting[i]) == 0)
            return "Landlock lets no workload change its mounts";
    for (size_t i = 0; i < COUNT_OF(privileged); i++)
        if (strcmp(name, privileged[i]) == 0)
            return "it needs a capability on the host, which no workload has";
    return NULL;
}
