/* What the policy would say about a path if the host had it at launch. */
#pragma once

#include "compiler/explain/scene.h"

/*
 * `match_path` over the view's grants, and those that the planner would add if `place` existed:
 * from rules on missing paths, from wildcards, and from commands that are not installed.
 */
struct path_verdict suppose_verdict(struct scene *scene, const struct place *place);
