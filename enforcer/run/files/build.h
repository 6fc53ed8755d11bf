#pragma once

#include "enforcer/lib/base/launch.h"
#include "enforcer/lib/plan/steps.h"

/*
 * Carries the steps out in init's private mount namespace, and makes the result its root. The
 * host's paths are opened with the caller's rights. Returns the Landlock ruleset that repeats the
 * grants. The upper layer of each draft is sent to `settler`, if changes are kept.
 */
int files_build(const struct launch *launch, const step_table *steps, int settler);
