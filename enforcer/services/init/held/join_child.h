/*
 * A join child is a process that waits, confined, for one joiner, and then executes its command. It
 * runs inside the sandbox, with the workload's user and Landlock rules.
 *
 * It is a copy of init among the workload's processes. It is not dumpable, so that they cannot read
 * or alter it. That shuts init out too, so the two share an `exec_area`. To be traced it must
 * become dumpable. It does so last of all, when it has no right, descriptor or shared memory left
 * that the command would not have.
 */
#pragma once

#include <sys/resource.h>

#include "enforcer/services/common/join_request.h"
#include "enforcer/services/init/call_mark.h"
#include "enforcer/services/init/init.h"

/* The start of EXEC_AREA_SIZE bytes, mapped at the same address in init and in one join child. */
struct exec_area {
    _Atomic pid_t command; /* set before the joiner gets its slot */
    const char *directory; /* the command's working directory */
    bool was_refused;      /* in the guest of `isolation vm`, some start was */
    size_t used;           /* the request follows, then all that `execve` is given */
};

enum {
    EXEC_AREA_SIZE = 3 * JOIN_REQUEST_MAX_SIZE
};

struct join_child {
    const struct sandbox *sandbox;
    struct exec_area *area;
    struct rlimit open_files; /* as the launcher had it */
    sigset_t ignored;         /* by init, as its launcher had it */
    call_mark mark;           /* for a call through libambit */
    int slot_channel;         /* the end that the joiner will get */
    int tracing;              /* where it asks init to trace it, or -1 */
    bool filtered;            /* the whole seccomp filter is already in force */
};

_Noreturn void join_child_serve(const struct join_child *child);
