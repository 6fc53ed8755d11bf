/*
 * A gap is a place where the workload could still create, on the host, what a `protect` rule names.
 * The planner, the clean-up and `ambit` call it, with the caller's rights over files.
 */
#pragma once

#include "enforcer/services/plan/view.h"

/* Fills in `view->mounted` and `view->protect_gaps`. Fails on a gap that lacks `best-effort`. */
void protect_gaps_find(struct view *view, const struct expansion *expansion);

/* Whether what the workload writes at this path reaches the host. */
bool writes_reach_host(const struct view *view, const char *path);
