/* Starts the helpers. Each gives up its privilege, and all it does not need, before its own code.
 */
#pragma once

#include "enforcer/run/run.h"

/* With the caller's rights to read files and to open its pipes up, and no other. */
void planner_start(struct run *run);

/* Under `--hold`, returns once the socket exists. */
void keeper_start(struct run *run);
/* Under `--join`, this process is only a helper. */
_Noreturn void joiner_become(struct launch *launch);

void monitor_start(struct run *run);

/* Checks that `--approver` can be run, and has it protected from the workload. */
void approver_prepare(struct run *run);
/* Runs `--approver` as the caller, with `request` as its input. */
void approver_start(struct run *run, int request);

/* Ends this helper when the supervisor ends. Call it after the last change of user. */
void helper_tie_to(pid_t supervisor);
