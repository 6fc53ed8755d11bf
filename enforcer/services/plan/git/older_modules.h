/*
 * This module holds what the planner knows of std/git-commit and std/git-worktree, which protect
 * git's files with mounts alone. `checkout` falls back on their rules where it has no FUSE view.
 */
#pragma once

#include "enforcer/services/plan/git/user_settings.h"

/* Each list ends with NULL. The first is relative to a checkout, and the second to a git directory.
 */
extern const char *const checkout_protections[];
extern const char *const shared_protections[];

/* One of the rules of std/git-commit, if the policy uses it; else NULL. */
const struct mount_entry *older_modules_rule(const struct bundle *bundle);

/* They pass no settings and grant no hooks, and git would not say so. The lines are in the pool. */
void older_modules_explain(const struct mount_entry *rule, struct git_user_settings *settings,
                           word_list *notices);
