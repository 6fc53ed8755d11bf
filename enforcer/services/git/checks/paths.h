/*
 * This module says whether a path that the workload wrote into one of git's files leads to a place
 * that the workload controls. The git service and the clean-up call it, with the caller's rights
 * over files.
 */
#pragma once

#include "enforcer/services/plan/view.h"

struct git_context {
    const struct view *view;
    const char *root; /* the outermost git directory, or the work tree, that is being checked */
    bool after_run;   /* the workload is gone, and every `.git` that it could write is checked */
};

/* Whether the workload can make or change this path of the host's, with no check in between. */
bool workload_can_write(const struct git_context *context, const char *path);

/* Whether the workload cannot put a `.git` of its own into this directory. */
bool dot_git_is_guarded(const struct git_context *context, const char *directory);

/* Whether this is a git directory whose files are checked, or are out of the workload's reach. */
bool is_safe_git_directory(const struct git_context *context, const char *path);

/*
 * Whether git, given this path as a remote's URL, finds no unchecked repository that the workload
 * made. `suffixed` is the path of that URL with `.git` added to its text.
 */
bool is_safe_remote(const struct git_context *context, const char *path, const char *suffixed);

/* Whether the host's git may check a submodule's files out in this directory. */
bool may_be_work_tree(const struct git_context *context, const char *git_directory,
                      const char *directory);

/* Whether some submodule's settings name this path, or one beneath it, as their work tree. */
bool leads_to_work_tree(const struct git_context *context, const char *path);

/* Whether this directory holds a worktree of the host's that the workload may not write. */
bool is_hosts_worktree(const struct git_context *context, const char *directory);

/* The work tree of this git directory at the launch, or NULL. */
const char *work_tree_at_launch(const struct git_context *context, const char *git_directory);
