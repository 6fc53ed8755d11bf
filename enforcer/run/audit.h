/* The supervisor's part of `--audit`: it opens the log, and measures the run. The monitor writes.
 */
#pragma once

#include "enforcer/run/run.h"

/* Opens the log with the caller's rights, and has it protected from the workload. */
void audit_open(struct run *run);

/* Ends the workload, and fills in `outcome.usage`. Init is left for the caller to reap. */
void audit_measure(struct run *run);

/* Waits for the settler, without reaping it, since its failure changes the run's status. */
void audit_await_settler(struct run *run);

/* After a failure of Ambit's own: ends the workload, and gives the monitor its exit record. */
void audit_abandon(struct run *run);
