/* The joiner while its command runs: it does for that command what supervisor and monitor do in a
 * plain run. */
#pragma once

#include "enforcer/lib/base/launch.h"

/* Returns the status to exit with. */
int joiner_attend(const struct launch *launch, int connection, int signals);
