/*
 * This module lays a view out as the steps that build it, with a mount only where something
 * changes. The planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include <dirent.h>

#include "enforcer/lib/plan/steps.h"
#include "enforcer/services/plan/view.h"

/* A mount that takes a right away. The host can undo it by replacing the file beneath. */
struct cover {
    const char *path;
    origin_id origin;
    /* What it takes away. A mask hides the file; the other two are mounts of the file on itself. */
    bool masks;
    bool stops_writing;
    bool stops_running;
    bool is_best_effort; /* what the workload makes there is quarantined */
    bool exists;         /* at launch; else there is no mount yet */
};

/* In the pool. */
struct layout {
    step_table steps;
    /* Only the planner has the two tables and the masks. */
    TABLE(struct cover) covers;
    TABLE(struct cover) written_files; /* mounts of one file each, in no directory of the host's */
    bool is_watched;                   /* the host could undo a rule during the run */
    const char *masks[DT_SOCK + 1];    /* if so: the staged mask for each `d_type` */
    bool writes_as_another;            /* through an ID-mapped mount */
};

struct layout layout_view(const struct view *view);
