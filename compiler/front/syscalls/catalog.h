/*
 * The catalog lists the system calls that a policy can name, and says what a policy decides about
 * each.
 */
#pragma once

#include "enforcer/lib/bundle/rules.h"

enum syscall_group_flag {
    GROUP_DEFAULT = 1 << 0,   /* allowed without a rule */
    GROUP_ESSENTIAL = 1 << 1, /* no program runs without these, so they cannot be denied */
    GROUP_HOST_WIDE = 1 << 2, /* not default in place, where no namespace contains them */
    GROUP_RUN_ANY = 1 << 3,   /* default under `run any` */
    GROUP_PROBED = 1 << 4,    /* programs try these and fall back, so a refusal is ENOSYS */
};

/* Each call is in exactly one group. */
struct syscall_group {
    const char *name; /* with its `@` */
    const char *summary;
    uint32_t flags;
    const char *const *calls; /* ends with NULL */
};

extern const struct syscall_group syscall_groups[];
extern const size_t syscall_group_count;

/* Whether this is a call of either architecture, or an `@group`. */
bool syscall_is_known(const char *name);
/* Every `@group`, then every call; NULL past the last. */
const char *syscall_name_at(size_t index);
/* These return NULL for a name that they do not know. */
const struct syscall_group *syscall_group_named(const char *name);
const struct syscall_group *syscall_group_of(const char *call);

/* Negative where the architecture lacks the call. */
int syscall_number(enum bundle_arch arch, const char *call);
/* NULL for a number that is no known call. */
const char *syscall_name(enum bundle_arch arch, uint32_t number);

/* In rising order of what the workload can do. */
enum syscall_verdict {
    SYSCALL_REFUSED,
    SYSCALL_CONDITIONAL, /* some arguments are refused */
    SYSCALL_ALLOWED
};

struct syscall_decision {
    enum syscall_verdict verdict;
    origin_id origin; /* the deciding rule, or ORIGIN_BASELINE */
    int error;        /* the allowlist's errno: for SYSCALL_REFUSED, and for openat2 in place */
    uint64_t checks;  /* a bit for each argument check in force: fewer bits allow more */
    const char *condition; /* for SYSCALL_CONDITIONAL, the narrowest check in words */
};

/* Decides one call, not a group. The seccomp program is built from these answers. */
struct syscall_decision syscall_decide(const struct policy *policy, const char *call);
/* The same without the search, for a caller that goes through the groups. */
struct syscall_decision syscall_decide_in(const struct policy *policy, const char *call,
                                          const struct syscall_group *group);

/* Why no rule may allow this call under `isolation gvisor`, or NULL if one may. */
const char *gvisor_objection_to(const char *call);
