/*
 * This function writes a call's argument checks as the rules of a container's seccomp profile. Such
 * rules have no order, and each can only say "and". So what is allowed is spelt out too, and meets
 * no refusal.
 */
#pragma once

#include "compiler/base/arena.h"
#include "compiler/front/syscalls/checks.h"

enum {
    CALL_ARGUMENTS = 6
};

/* `argument & mask == value`, which an empty mask leaves free; or `argument >= value`. */
struct argument_test {
    uint64_t mask;
    uint64_t value;
    bool at_least;
};

struct argument_rule {
    struct argument_test tests[CALL_ARGUMENTS];
    int error; /* 0 allows */
};

typedef TABLE(struct argument_rule) argument_rules;

/* `checks` has a bit for each of `syscall_checks` that is in force on one call. */
argument_rules argument_rules_for(struct arena *arena, uint64_t checks);
