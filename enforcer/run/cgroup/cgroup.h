/* The run's cgroups: one in each hierarchy that its limits or its eBPF programs need. */
#pragma once

#include "enforcer/run/cgroup/hierarchy.h"
#include "enforcer/run/cgroup/owned.h"

struct cgroups {
    bool located;
    struct hierarchies found;
    struct owned made[CONTROLLER_KINDS]; /* under the first controller of each hierarchy */
    struct owned leaf;                   /* the supervisor's own, if it had to leave its parent */
    int out_of_memory;                   /* an eventfd on version 1; else -1 */
};

/*
 * Makes the cgroups and writes the limits. A limit that cannot be had fails the run, or is marked
 * in `launch->approximated` if it is `best-effort`. Call it before any helper is forked.
 */
void cgroups_make(struct cgroups *cgroups, struct launch *launch);

/* The directory of the run's cgroup for this controller, or -1. */
int cgroups_directory(const struct cgroups *cgroups, enum controller controller);

/* Moves the calling process into the version 1 cgroups. It is cloned into the version 2 one. */
void cgroups_join(const struct cgroups *cgroups);

void cgroups_sweep(struct cgroups *cgroups, const struct launch *launch);
void cgroups_remove(struct cgroups *cgroups);
