/*
 * This module checks that a run has the layers that its policy and its options need. The planner
 * calls it with the caller's right to read files.
 */
#pragma once

#include "enforcer/lib/base/launch.h"

/* Fails, naming the rule or the option, if one of them would not be enforced. */
void demands_check(const struct launch *launch);
