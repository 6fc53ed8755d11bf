/* An interpreter for the part of classic BPF that seccomp programs here use. */
#include "enforcer/lib/match/call.h"

#include <string.h>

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
