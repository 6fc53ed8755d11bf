/*
 * This module turns each `checkout` rule into grants: a FUSE view on every git directory that the
 * workload could write, covers on what those directories point to, the hooks, and the user's
 * settings. The planner calls it with the caller's right to read files, and `ambit` with its
 * user's.
 */
#pragma once

#include "enforcer/services/plan/bounds.h"
#include "enforcer/services/plan/view.h"

/* Has the search for the rule's `.git` entries share the pass of the other patterns with `**`. */
void checkouts_search(struct expansion *expansion, const struct mount_entry *entry);

/*
 * Call when `view` has the other rules' grants. It fills in `view->git`, and adds candidates and
 * gaps to `expansion`. Returns further grants, on the heap.
 */
grant_list checkouts_plan(struct view *view, const struct bounds *bounds,
                          struct expansion *expansion);

/* Call last. No other rule's tree may show the host's files beneath a FUSE view. */
void checkouts_mark_served(struct grant *grants, size_t count);
