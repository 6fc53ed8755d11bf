#pragma once

#include "enforcer/run/run.h"

/* Lets the workload start, and returns when the run must end, with `run->outcome` filled in. */
void supervise(struct run *run);

/* Starts the gate and the monitor if anything waits for them: most runs never need either. */
void supervise_start_needed(struct run *run);
