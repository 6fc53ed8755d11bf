/* Holds the layers that a run has against what its policy and its options demand. */
#pragma once

#include "enforcer/lib/base/launch.h"

/* Fails, naming the rule or the option, if one of them would not be enforced. */
void demands_check(const struct launch *launch);
