/*
 * A view is a bundle's mount plan as it falls on this host, with every path literal and free of
 * symlinks. The planner calls it with the caller's right to read files, and `ambit` with its
 * user's.
 */
#pragma once

#include <sys/stat.h>

#include "enforcer/lib/match/path.h"
#include "enforcer/services/plan/expand.h"
#include "enforcer/services/plan/git/locate.h"

/* A file that a guard's command resolves to. */
struct guarded {
    const struct guard *guard;
    const char *path;
    struct stat
        on_host; /* zero if it is missing. The sandbox may show it under another name only */
};

/* A file that `deny run` names, and that has other names on the host. */
struct linked_denial {
    const char *path;
    struct stat on_host;
};

typedef LIST(struct grant) grant_list;

/* What the planner has learnt about git: see git/checkouts.h. */
struct git_facts {
    TABLE(struct git_work_tree) work_trees;
    word_list notices; /* for a launch to print; they say what git will do differently */
    bool has_settings;
    bool signs_commits;
    bool sparse_index;
};

/* Everything that it points to lives in the pool. */
struct view {
    struct roots roots;
    struct grants grants;
    TABLE(struct resolved_path) search; /* the directories of the search path */
    TABLE(struct guarded) guarded;
    TABLE(struct linked_denial) linked_denials;
    TABLE(struct wildcard) protect_gaps; /* where the workload can create what is protected */
    struct grants mounted; /* if there are gaps: `grants`, less the denials of missing paths */
    struct directory_indexes indexes; /* only the planner and the clean-up have them */
    struct git_facts git;
    const char *const *trust;          /* NULL, or a value or NULL for each of `trust_variables` */
    const struct shown_limits *limits; /* what /sys/fs/cgroup says, or NULL: see limit_files.h */
};

/* Fails, naming the rule, where the policy cannot hold on this host. Needs an open pool. */
struct view view_resolve(const struct launch *launch);

/* Whether a `hide` rule names this path, or a directory above it, whenever it may appear. */
bool view_hides(const struct view *view, const char *path);

/* Adds grants to a finished view, and sorts them in. It needs the pool. */
void view_add(struct view *view, const grant_list *more);
