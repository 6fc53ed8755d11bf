/* The supervisor's side of `ambit-gate`: see gate_start.h. */
#pragma once

#include "enforcer/run/run.h"

/* Opens the program and the host's `listen` ports, so that a fault in either stops the start. */
void gate_prepare(struct run *run);

void gate_start(struct run *run);
