/* The supervisor's children, and what it does when the run cannot go on. */
#pragma once

#include "enforcer/run/run.h"

/* From here on, a failure in this process ends all that it started and removes the cgroups. */
void children_guard(struct run *run);

/* Records the result of a fork. Returns true in the child. */
bool child_begins(struct run *run, enum child child, pid_t pid);

/* Waits for a child, unless `flags` has WNOHANG. Returns its wait status, or -1 if it still runs.
 */
int child_reap(struct run *run, enum child child, int flags);
void child_kill(struct run *run, enum child child);

/* Fails the run because of how a child ended; `child_lost` first waits for it. */
_Noreturn void child_failed(struct run *run, enum child child, int status);
_Noreturn void child_lost(struct run *run, enum child child);

/* Ends a set-up that has stalled, and exits with `status` even if a child cannot be ended. */
_Noreturn void children_give_up(int status);

/* Returns once no process of the workload is left. */
void children_end_workload(struct run *run);
