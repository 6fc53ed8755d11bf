/* An argument check says when a system call that is otherwise allowed is refused. */
#pragma once

#include "enforcer/lib/bundle/rules.h"

/*
 * The kernel reads only the lower half of an `int` argument, so no upper half may dodge a check:
 * the first three tests ignore it, and the last counts it as a mismatch.
 */
enum test {
    TEST_END,
    TEST_ANY_BIT,       /* a bit of `mask` is set */
    TEST_ONE_OF,        /* `argument & mask` is among the values */
    TEST_NONE_OF,       /* it is not; `mask` is a run of low bits */
    TEST_WHOLE_NONE_OF, /* all 64 bits are none of the values */
};

enum {
    CONDITION_VALUES = 10,
    CHECK_CONDITIONS = 3
};

struct condition {
    enum test test;
    uint32_t argument;
    uint32_t mask;
    uint32_t count;
    uint32_t values[CONDITION_VALUES];
};

/* When a check is in force. */
enum scope {
    SCOPE_ALWAYS,
    SCOPE_NO_NAMESPACES, /* unless the policy allows `unshare` */
    SCOPE_IN_PLACE,
    SCOPE_OFFLINE,         /* in place, without `shared-network` */
    SCOPE_OTHER_PROCESSES, /* in place, unless a rule names the call */
    SCOPE_HOST_NETWORK,    /* `network direct` and `shared-network` */
    SCOPE_SETID,           /* only in `seccomp_setid` */
    SCOPE_NO_UNIX,         /* only in `seccomp_no_unix` */
};

/* Refuses the call if all conditions, each on another argument, hold. The first to refuse wins. */
struct check {
    const char *call;
    enum scope scope;
    int error;
    const char *summary;
    struct condition conditions[CHECK_CONDITIONS];
};

/* At most 64. Of those on one call, the narrowest comes first. */
extern const struct check syscall_checks[];
extern const size_t syscall_check_count;
