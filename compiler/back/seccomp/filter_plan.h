/*
 * A plan says what each system call gets, and these functions make a seccomp program of it.
 *
 * libseccomp compiles the plan (reference.c), but spends an instruction on every call, and the
 * kernel takes time to load each. So the plan is also laid out as a search over ranges of numbers
 * (compact.c), and that program is used once it is proved to give the same answer to every input
 * (equivalence.c).
 */
#pragma once

#include <linux/seccomp.h>

#include "compiler/base/arena.h"
#include "enforcer/lib/match/call.h"

enum {
    CALL_NUMBERS = 512, /* every known call is below this */
    X32_BIT = 0x40000000
};

/* Another architecture, and a number from X32_BIT up other than -1, always kills the process. */
struct filter_plan {
    enum bundle_arch arch;
    uint32_t fallback; /* the action for a number from CALL_NUMBERS up */
    struct planned_call {
        uint32_t action;
        uint64_t checks;  /* indexes of `syscall_checks`, which come before SECCOMP_RET_ALLOW */
        const char *name; /* NULL if the plan does not mention it */
        origin_id origin;
    } calls[CALL_NUMBERS];
};

/* Programs that apply together: the first that does not answer SECCOMP_RET_ALLOW decides. */
typedef TABLE(seccomp_program) seccomp_stack;

uint32_t filter_audit_arch(enum bundle_arch arch);

seccomp_program filter_compact(struct arena *arena, const struct filter_plan *plan);

/* Adds libseccomp's programs for the plan to `stack`. Returns 0, or a negative errno. */
int filter_reference(struct arena *arena, const struct filter_plan *plan, seccomp_stack *stack);

/* True only if the program and the stack are valid and agree on every `struct seccomp_data`. */
bool filter_equivalent(seccomp_program program, seccomp_stack stack);
