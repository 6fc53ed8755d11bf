/*
 * This module finds the files that the host's git runs as a repository's hooks. The planner calls
 * it with the caller's right to read files, and `ambit` with its user's.
 */
#pragma once

#include "enforcer/lib/base/options.h"
#include "enforcer/lib/match/path.h"
#include "enforcer/services/plan/walk.h"

/* `hooks` is a folder, or a file that one links to, and may be missing. */
typedef void git_hook_visitor(void *context, const struct resolved_path *hooks, bool has_program);

/* `configured` has the values of core.hooksPath. A relative one starts at the work tree. */
void git_hooks_visit(const char *work_tree, const char *common_directory,
                     const word_list *configured, git_hook_visitor *visit, void *context);

/* The path of some hooks that these grants do not let git run, or NULL. */
const char *git_hooks_find_skipped(const struct grants *grants, const char *work_tree,
                                   const char *common_directory, const word_list *configured);

/* The result is on the heap. */
char *git_hooks_explain_skipped(const char *path);
