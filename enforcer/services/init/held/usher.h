/*
 * An usher waits, confined, for one joiner, and then becomes its command.
 *
 * It is a copy of init among the workload's processes. It is not dumpable, so that they cannot read
 * or alter it. That shuts init out too, so the two share an `order`. To be traced it must become
 * dumpable. It does so last of all, when it has no right, descriptor or shared memory left that the
 * command would not have.
 */
#pragma once

#include <sys/resource.h>

#include "enforcer/services/common/request.h"
#include "enforcer/services/init/init.h"

/* The start of ORDER_SIZE bytes, mapped at the same address in init and in one usher. */
struct order {
    _Atomic pid_t command; /* set before the joiner gets its seat */
    const char *directory; /* the command's working directory */
    size_t used;           /* the request follows, then all that `execve` is given */
};

enum {
    ORDER_SIZE = 3 * REQUEST_MAX_SIZE
};

struct usher {
    const struct sandbox *sandbox;
    struct order *order;
    struct rlimit open_files; /* as the launcher had it */
    int seat;                 /* the end that the joiner will get */
    int tracing;              /* where it asks init to trace it, or -1 */
    bool filtered;            /* the whole seccomp filter is already in force */
};

_Noreturn void usher_serve(const struct usher *usher);
