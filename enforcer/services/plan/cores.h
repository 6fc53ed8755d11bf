/*
 * This module chooses the cores of a run that has `limit cpu`. The affinity mask is the one thing
 * that every runtime counts, and where no cgroup holds the limit it also stands in for it. The
 * planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include <sched.h>

#include "enforcer/lib/base/launch.h"

enum {
    MOST_CORES = 8192 /* that a kernel can be built for */
};

struct cores {
    cpu_set_t mask[MOST_CORES / CPU_SETSIZE];
};

/*
 * As many of the launcher's cores as the limit names, rounded up: those that the fewest other runs
 * have. The choice is recorded in locks on SLOT_CORE_LOCKS. Returns NULL if there is no limit;
 * else the result is in the pool.
 */
const struct cores *cores_choose(const struct launch *launch);

/* The kernel's list format, with a newline: "0-1,6". In the pool. */
const char *cores_list(const struct cores *cores);
