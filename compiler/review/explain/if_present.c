/*
 * This file adds the grants that the planner would make for a path that is missing today, and
 * decides the path with them.
 */
#include "compiler/review/explain/if_present.h"

#include <stdlib.h>
#include <string.h>

#include "compiler/front/values/path_syntax.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/services/plan/protected_changes.h"

/* The check on a draft's changes already matches patterns against paths that need not exist. */
static bool is_covered(const struct host_view *host_view, struct protected_pattern pattern,
                       const char *path)
{
    const struct view no_grants = {.roots = host_view->view.roots};
    FREEING char *const rule = protected_changes_rule(
        &(struct protected_changes){&no_grants, {&pattern, 1}}, path, false, false);
    return rule != NULL;
}

/* The path, or the directory above it, that a rule's path or wildcard names; or NULL. */
static const char *named_by_path(struct host_view *host_view, const struct mount_entry *entry,
                                 const char *path)
{
    const struct roots *roots = &host_view->view.roots;
    const char *rule = policy_text(host_view->policy, entry->path);
    const bool in_image = walk_is_in_image(path);
    if (in_image != path_is_images(host_view->policy, rule) &&
        !(kind_is_denial(entry->kind) && rule[0] == '/'))
        return NULL;
    const char *star = strchr(rule, '*');
    const char *cut = star == NULL ? strchr(rule, '\0') : memrchr(rule, '/', star - rule);
    const char *fixed = cut == rule ? "/" : arena_copy(host_view->arena, rule, cut - rule);
    const struct protected_pattern pattern = {
        .root = (in_image ? walk(&roots->image, fixed + 1) : roots_walk(roots, fixed)).path,
        .rest = cut + (*cut == '/')};
    if (!is_covered(host_view, pattern, path))
        return NULL;
    while (strcmp(path, "/") != 0 && is_covered(host_view, pattern, parent_of(path)))
        path = parent_of(path);
    return path;
}

static bool is_installed(const struct host_view *host_view, const struct mount_entry *entry)
{
    FOR_EACH(grant, host_view->view.grants)
        if (grant->entry.origin == entry->origin)
            return true;
    return false;
}

/* A command that is not installed may turn up in any directory of the search path. */
static const char *named_by_command(const struct host_view *host_view,
                                    const struct mount_entry *entry, const char *path)
{
    if (strcmp(policy_text(host_view->policy, entry->path), path_last_component(path)) != 0 ||
        (entry->kind == PATH_RUN && is_installed(host_view, entry)))
        return NULL;
    FOR_EACH(directory, host_view->view.search)
        if (strcmp(directory->path, parent_of(path)) == 0)
            return path;
    return NULL;
}

struct path_verdict verdict_if_present(struct host_view *host_view,
                                       const struct resolved_path *resolved)
{
    const struct grants *known = &host_view_resolve(host_view)->grants;
    if (resolved->error == 0)
        return match_path(known, resolved->path);

    LIST(struct grant) grants = {0};
    FOR_EACH(grant, *known)
        if (path_within(resolved->path, grant->path))
            *APPEND(host_view->arena, grants) = *grant;
    FOR_EACH(entry, host_view->bundle->mounts) {
        const char *rule = policy_text(host_view->policy, entry->path);
        if (!kind_is_rule(entry->kind))
            continue;
        const char *path = is_command_name(rule)
                               ? named_by_command(host_view, entry, resolved->path)
                               : named_by_path(host_view, entry, resolved->path);
        if (path != NULL && walk(NULL, path).error != 0)
            *APPEND(host_view->arena, grants) = (struct grant){.path = path, .entry = *entry};
    }
    if (grants.count > 0)
        qsort(grants.items, grants.count, sizeof(*grants.items), grant_compare);
    return match_path(&(struct grants){grants.items, grants.count, known->run_any}, resolved->path);
}
