/*
 * This module stands in for a cgroup under `best-effort`: it adds the workload's use up many times
 * a second. Init calls it with the workload's user and no capability.
 */
#pragma once

#include "enforcer/services/init/memory_use.h"
#include "enforcer/services/plan/kernel_files.h"

struct usage_meter {
    const struct policy *policy;
    uint32_t kinds;       /* a bit for each limit that it watches */
    bool is_warm;         /* nothing is measured until the sandbox is handed out */
    uint64_t warm_cpu_ms; /* what was used by then */
    int64_t due_ms;
    memory_mounts mounts;
    uint64_t used[LIMIT_KINDS]; /* at the last measurement */
    int events;                 /* to the monitor */
    pid_t victim;               /* the last that `kill-largest` killed */
};

/* Whether RLIMIT_NPROC counts this run alone, as it does in a user namespace or in gVisor. */
static inline bool counts_processes_apart(const struct launch *launch)
{
    return (!launch->privileged && !launch->in_place) || runs_in_gvisor(launch);
}

/* Says, in one line for each, how the limits that no cgroup holds are kept. */
struct usage_meter usage_meter_open(const struct sandbox *sandbox);
/* Call when a sandbox that has an owner is handed out. */
void usage_meter_start(struct usage_meter *meter);

/* A timeout for `poll`. */
int usage_meter_wait_ms(const struct usage_meter *meter);

/* Returns the kind of a limit that is spent, once; else -1. */
int usage_meter_check(struct usage_meter *meter);

/* Sends the monitor an EVENT_USAGE. */
void usage_meter_report(const struct usage_meter *meter, int events);
