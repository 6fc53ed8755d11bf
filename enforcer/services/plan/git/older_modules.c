/*
 * This file lists the paths that std/git-commit and std/git-worktree protect, and words the notices
 * about what git does differently under them. The planner calls it with the caller's right to read
 * files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/git/older_modules.h"

#include <string.h>

#include "enforcer/services/plan/git/hooks.h"
#include "enforcer/services/plan/pool.h"

/* clang-format off */
/* The two modules say why each is needed, and a test keeps the lists equal. */
const char *const checkout_protections[] = {
    "**/.git/hooks", "**/.git/hooks/*", "**/.git/config", "**/.git/config.worktree",
    "**/.git/info/attributes", "**/.git/commondir", "**/.git/modules", "**/.git/worktrees",
    "**/.git/objects/info/alternates", "**/.git/remotes", "**/.git/branches",
    "**/.git/rebase-merge", "**/.git/rebase-apply", "**/.git/sequencer", "**/.git/@", "HEAD", NULL,
};

const char *const shared_protections[] = {
    "hooks", "hooks/*", "config", "config.worktree", "info/attributes", "commondir", "modules",
    "remotes", "branches", "objects/info/alternates", "rebase-merge", "rebase-apply", "sequencer",
    "**/@", "worktrees/**/config.worktree", "worktrees/**/commondir", "worktrees/**/gitdir",
    "worktrees/**/modules", "worktrees/**/rebase-merge", "worktrees/**/rebase-apply",
    "worktrees/**/sequencer", NULL,
};
/* clang-format on */

const struct mount_entry *older_modules_rule(const struct bundle *bundle)
{
    const struct policy *policy = &bundle->policy;
    FOR_EACH(entry, bundle->mounts)
        if (strcmp(policy_text(policy, policy->origins.items[entry->origin].file),
                   "std/git-commit") == 0)
            return entry;
    return NULL;
}

void older_modules_explain(const struct mount_entry *rule, struct git_user_settings *settings,
                           word_list *notices)
{
    const char *rest = NULL;
    const struct roots *roots = &settings->view->roots;
    const char *root =
        roots_start(roots, policy_text(&roots->launch->bundle.policy, rule->path), &rest).path;
    FREEING char *const confirmed = git_confirmed_directory(root);
    FREEING char *const own = format_text("%s/.git", root);
    FREEING char *const common = git_common_directory(confirmed != NULL ? confirmed : own);
    if (walk(NULL, common).error != 0)
        return;
    if (settings->ignore_list != NULL) {
        FREEING char *const line =
            format_text("std/git-commit: git does not see %s, and may stage what it lists; use "
                        "std/checkout instead, or `read` that file",
                        settings->ignore_list);
        *PUSH(*notices) = pool_text(line);
    }
    git_user_settings_add_repository(settings, pool_join(common, "config", strlen("config")));
    const char *skipped =
        git_hooks_find_skipped(&settings->view->grants, root, common, &settings->hook_folders);
    FREEING char *const line = skipped == NULL ? NULL : git_hooks_explain_skipped(skipped);
    if (line != NULL)
        *PUSH(*notices) = pool_text(line);
}
