/*
 * This file collects the parameters and writable trees, and finds a symlink that leads out of one.
 * The planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/bounds.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/match/path_kinds.h"
#include "enforcer/services/plan/pool.h"

static int compare_trees(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

struct bounds bounds_collect(const struct expansion *expansion)
{
    const size_t params = expansion->roots->launch->bundle.policy.params.count;
    struct bounds bounds = {pool_alloc((params + expansion->candidates.count) * sizeof(char *)), 0};
    for (size_t i = 0; i < params; i++)
        bounds.trees[bounds.count++] = expansion->roots->params[i].path;
    FOR_EACH(candidate, expansion->candidates)
        if (kind_writes_host(candidate->entry.kind) || kind_is_draft(candidate->entry.kind))
            bounds.trees[bounds.count++] = candidate->resolved.path;
    qsort(bounds.trees, bounds.count, sizeof(*bounds.trees), compare_trees);
    return bounds;
}

static const char *deepest_holder(const struct bounds *bounds, const char *path)
{
    char ancestor[PATH_MAX];
    if (walk_is_in_image(path)) /* no workload has written there, wherever the store lies */
        return NULL;
    (void)snprintf(ancestor, sizeof(ancestor), "%s", path);
    for (const char *key = ancestor; bounds->count > 0;) {
        const char *const *tree =
            bsearch(&key, bounds->trees, bounds->count, sizeof(key), compare_trees);
        char *slash = strrchr(ancestor, '/');
        if (tree != NULL)
            return *tree;
        if (slash == NULL || strcmp(ancestor, "/") == 0)
            break;
        slash[slash == ancestor] = '\0';
    }
    return NULL;
}

bool bounds_hold(const struct bounds *bounds, const char *path)
{
    return deepest_holder(bounds, path) != NULL;
}

const struct followed_link *bounds_escape(const struct bounds *bounds,
                                          const struct resolved_path *resolved)
{
    for (const struct followed_link *link = resolved->links; link != NULL; link = link->earlier) {
        const char *tree = deepest_holder(bounds, link->path);
        if (tree != NULL && !path_within(resolved->path, tree))
            return link;
    }
    return NULL;
}
