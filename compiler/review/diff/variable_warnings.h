/* This module knows the variables whose values steer what an honest workload loads and fetches. */
#pragma once

#include "compiler/base/arena.h"

/* Why a reviewer should look at a new value of this variable, or NULL. */
const char *variable_warning(struct arena *arena, const char *name);
