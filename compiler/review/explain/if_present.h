/* This function says what the policy would decide about a path if the host had it at launch. */
#pragma once

#include "compiler/review/explain/host_view.h"

/*
 * `match_path` over the view's grants, and those that the planner would add if `resolved` existed:
 * from rules on missing paths, from wildcards, and from commands that are not installed.
 */
struct path_verdict verdict_if_present(struct host_view *host_view,
                                       const struct resolved_path *resolved);
