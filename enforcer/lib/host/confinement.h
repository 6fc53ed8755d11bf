/*
 * Puts Landlock and seccomp on the calling thread, from tables. The services and the gate confine
 * themselves with this. The thread must have `no_new_privs` already.
 */
#pragma once

#include <fcntl.h>
#include <sys/syscall.h>

#include "enforcer/lib/base/ruleset.h"
#include "enforcer/lib/base/system.h"

enum {
    RIGHTS_TO_READ = RIGHT_READ_FILE | RIGHT_READ_DIR,
    ALL_SCOPES = SCOPE_ABSTRACT_SOCKETS | SCOPE_SIGNALS
};

/* A Landlock layer in the making. */
struct file_rules {
    int ruleset; /* -1 if the kernel has refused one */
    int abi;
    int error;
    uint32_t handled;
};

/* The rights in `anywhere` stay as they are. Every other one is refused unless a rule grants it. */
struct file_rules file_rules_open(uint32_t anywhere, uint64_t scopes);
/* Grants rights on an open file, or beneath an open directory. */
void file_rules_allow_open(const struct file_rules *rules, int file, uint32_t rights);
/* The same by name. A path that does not exist, or is shut to this user, gets no rule. */
void file_rules_allow(const struct file_rules *rules, const char *path, uint32_t rights);
/* Applies the layer and closes it. Returns -1 with errno set. */
int file_rules_apply(const struct file_rules *rules);

/* Allows a system call when the low 32 bits of one argument, under a mask, have this value. */
struct call_rule {
    uint32_t call;
    uint32_t argument;
    uint32_t mask; /* 0 allows the call whatever its arguments are */
    uint32_t value;
};

/* Since 2.42, glibc uses these for a terminal's settings. The kernel's header conflicts with its.
 */
#define TERMINAL_GET_2 0x802c542aU
#define TERMINAL_SET_2 0x402c542bU

/* As values, these stand for the id of the calling process, and for an argument of 64 zero bits. */
#define OWN_PID UINT32_MAX
#define NULL_POINTER (UINT32_MAX - 1)

/* clang-format off */
#define ALLOW(name) {SYS_##name, 0, 0, 0}
#define ALLOW_IF(name, argument, value) {SYS_##name, argument, UINT32_MAX, value}
#define ALLOW_MASKED(name, argument, mask, value) {SYS_##name, argument, mask, value}

/* For the older calls that x86-64 has beside their successors, and that musl prefers there. */
#ifdef SYS_open
#define OLDER(...) __VA_ARGS__,
#else
#define OLDER(...)
#endif

/* Before its third ABI, Landlock does not stop O_TRUNC, so no mask may leave that flag out. */
#define ALLOW_OPEN(mask, value) \
    OLDER(ALLOW_MASKED(open, 1, (mask) | O_TRUNC, value)) \
    ALLOW_MASKED(openat, 2, (mask) | O_TRUNC, value)

#define CALL_SET(rules) {rules, COUNT_OF(rules)}
/* clang-format on */

typedef TABLE(struct call_rule) call_set;

/*
 * Loads a filter that allows the calls of `count` sets, and the basic ones that confinement.c
 * lists: memory, time, reading, and the descriptors that the process has. Any other call gets the
 * seccomp action `refusal`; but one that is newer than Linux 6.1 fails with ENOSYS, as it would on
 * that kernel, so that the C library falls back. So does `clone3`, whose flags no filter can read.
 * Returns -1 with errno set.
 */
int call_rules_apply(const call_set *sets, size_t count, uint32_t refusal);
