/*
 * The bounds are the trees whose symlinks a workload, in this run or an earlier one, may have
 * chosen: parameters and writable trees. No link in one may carry a grant out of it. The planner
 * calls it with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/services/plan/expand.h"

struct bounds {
    const char **trees; /* sorted; in the pool */
    size_t count;
};

struct bounds bounds_collect(const struct expansion *expansion);

bool bounds_hold(const struct bounds *bounds, const char *path);

/* The symlink by which `resolved` left a tree, or NULL. */
const struct followed_link *bounds_escape(const struct bounds *bounds,
                                          const struct resolved_path *resolved);
