/*
 * This module refuses the launches that a boundary's proof left out. The planner calls it with the
 * caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/services/plan/roots.h"

void conditions_check(const struct roots *roots);
