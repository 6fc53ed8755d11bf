/* The limits that a command puts on itself just before its exec, and that its children inherit. */
#pragma once

#include "enforcer/services/init/init.h"

void process_limits_apply(const struct sandbox *sandbox);
