/*
 * This module looks the policy's command names up on the policy's own search path. The planner
 * calls it with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/services/plan/bounds.h"
#include "enforcer/services/plan/view.h"

/* Fills in `view->search` and `view->guarded`, and adds a candidate for each file found. */
void commands_look_up(struct view *view, const struct bounds *bounds, struct expansion *expansion);
