/*
 * An awaited path is an optional `run` or `load` path that is missing at launch, and that the
 * workload can create, as it does `node_modules`. The planner calls this module with the caller's
 * right to read files, and init with the workload's.
 *
 * Nothing can be mounted on a missing path, and a mount that came later would race with the next
 * command. So the whole writable tree is mounted with the rule's rights, and init refuses each exec
 * and each executable mapping there that no rule covers. Init's check can be outwitted, as a guard
 * can. That gains the workload nothing, since it may copy any file to the awaited path and run it.
 */
#pragma once

#include "enforcer/services/plan/view.h"

/* Adds a grant for each awaited path. Returns the view to lay out, which has the wider trees. */
struct view awaited_add(struct view *view);

/* The grant of any one awaited path, or NULL. */
const struct grant *awaited_any(const struct view *view);

/* Whether the path lies in a tree that was mounted with more rights for an awaited path's sake. */
bool awaited_widens(const struct view *view, const char *path);
