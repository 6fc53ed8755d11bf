/*
 * This module tells the owner of a warm sandbox whether the policy's wildcards still match what
 * they matched at the launch. If not, the owner takes another sandbox. The planner calls it with
 * the caller's right to read files.
 */
#pragma once

#include "enforcer/lib/base/launch.h"

/* Notes the matches. Call it before the plan is made, with an open pool. */
void rematch_begin(const struct launch *launch);

/* The channel on which the owner will ask; or -1 if it will not. */
int rematch_channel(void);
/* Call when that is readable. */
void rematch_answer(const struct launch *launch);
