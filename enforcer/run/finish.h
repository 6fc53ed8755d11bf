#pragma once

#include "enforcer/run/run.h"

/* Ends the workload, lets the helpers finish, removes the cgroups, and returns the exit status. */
int finish(struct run *run);
