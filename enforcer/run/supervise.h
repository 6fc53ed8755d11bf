#pragma once

#include "enforcer/run/run.h"

/* Lets the workload start, and returns when the run must end, with `run->outcome` filled in. */
void supervise(struct run *run);

/* Starts the gate and the monitor if anything waits for them: most runs never need either. */
void supervise_start_needed(struct run *run);

/* Lets the gate deliver what the workload had sent, until the time limit or a signal. */
void supervise_await_gate(struct run *run);
