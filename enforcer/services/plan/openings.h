/* The places where the workload could still create, on the host, what a `protect` rule names. */
#pragma once

#include "enforcer/services/plan/view.h"

/* Fills in `view->mounted` and `view->openings`. Fails on an opening that lacks `best-effort`. */
void openings_settle(struct view *view, const struct expansion *expansion);

/* Whether what the workload writes at this path reaches the host. */
bool openings_reach(const struct view *view, const char *path);
