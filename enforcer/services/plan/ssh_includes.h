/*
 * This module keeps ssh working in a rootless sandbox. ssh refuses a configuration file that
 * neither root nor the user owns. A rootless sandbox maps only the user, so root's files seem to be
 * nobody's there. The planner therefore covers those that ssh would check, and that the policy lets
 * the workload read, with read-only copies of the user's. The planner calls it with the caller's
 * right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/services/plan/view.h"

void ssh_includes_copy(struct view *view);
