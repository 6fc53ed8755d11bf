/*
 * This file finds the awaited paths of a launch. The planner calls it with the caller's right to
 * read files, and init with the workload's.
 */
#include "enforcer/services/plan/awaited.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/lstat_cache.h"

/* Beneath scratch space a rule shows the host's files, which the workload cannot create. */
static bool is_writable_on_host(const struct view *view, const char *path)
{
    const struct path_verdict verdict = match_path(&view->grants, path);
    return verdict.writable && shows_host(&verdict) && verdict.deny_run == NULL;
}

/* A link in a writable tree may be the workload's, so it must not choose the tree. */
static bool can_be_created(const struct view *view, const struct resolved_path *resolved)
{
    if (resolved->error != ENOENT)
        return false;
    for (const struct followed_link *link = resolved->links; link != NULL; link = link->earlier)
        if (is_writable_on_host(view, link->path))
            return false;
    return is_writable_on_host(view, resolved->path);
}

static bool is_granted_anyway(const struct view *view, const struct mount_entry *entry,
                              const struct path_verdict *verdict)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    return entry->kind == PATH_LOAD
               ? verdict->mappable
               : verdict->runnable && path_run_question(policy, verdict) == ORIGIN_BASELINE;
}

struct view awaited_add(struct view *view)
{
    lstat_cache_enable(true);
    const struct launch *launch = view->roots.launch;
    grant_list paths = {0};
    grant_list trees = {0};
    FOR_EACH(entry, launch->bundle.mounts) {
        const char *rule = policy_text(&launch->bundle.policy, entry->path);
        if (launch->in_place || !kind_is_code(entry->kind) || !(entry->flags & RULE_OPTIONAL) ||
            is_command_name(rule) || strchr(rule, '*') != NULL)
            continue;
        const struct resolved_path resolved = roots_walk_rule(&view->roots, rule);
        if (!can_be_created(view, &resolved))
            continue;
        const struct path_verdict verdict = match_path(&view->grants, resolved.path);
        if (is_granted_anyway(view, entry, &verdict))
            continue;
        *PUSH(paths) = (struct grant){.path = resolved.path, .entry = *entry};
        *PUSH(trees) = (struct grant){.path = verdict.tree->path, .entry = *entry};
    }
    lstat_cache_enable(false);
    struct view mounted = *view;
    view_add(&mounted, &trees);
    view_add(view, &paths);
    free(paths.items);
    free(trees.items);
    return mounted;
}

/* The only other `run` and `load` grants with nothing behind them are on scratch space. */
static bool is_awaited(const struct view *view, const struct grant *grant)
{
    return grant->mode == 0 && kind_is_code(grant->entry.kind) &&
           is_writable_on_host(view, grant->path);
}

const struct grant *awaited_any(const struct view *view)
{
    FOR_EACH(grant, view->grants)
        if (is_awaited(view, grant))
            return grant;
    return NULL;
}

bool awaited_widens(const struct view *view, const char *path)
{
    FOR_EACH(grant, view->grants)
        if (is_awaited(view, grant) &&
            path_within(path, match_path(&view->grants, grant->path).tree->path))
            return true;
    return false;
}
