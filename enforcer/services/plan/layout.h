/*
 * This module lays a view out as the steps that build it, with a mount only where something
 * changes. The planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/lib/plan/steps.h"
#include "enforcer/services/plan/view.h"

/* A mount that takes a right away. The host can undo it by replacing the file beneath. */
struct cover {
    const char *path;
    origin_id origin;
    bool may_be_absent; /* the workload gains nothing while the path does not exist */
};

/* In the pool. */
struct layout {
    step_table steps;
    TABLE(struct cover) covers;
    bool writes_as_another; /* through an ID-mapped mount */
};

struct layout layout_view(const struct view *view);
