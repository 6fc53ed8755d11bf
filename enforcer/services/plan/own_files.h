/* Keeps the workload from changing the files that this run, and the next, are made from. */
#pragma once

#include "enforcer/services/plan/bounds.h"

void own_files_cover(const struct bounds *bounds, struct expansion *expansion);
