/*
 * This module keeps the workload from changing the files that this run, and the next, are made
 * from. The planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/services/plan/bounds.h"

void own_files_cover(const struct bounds *bounds, struct expansion *expansion);
