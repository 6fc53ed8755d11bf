/*
 * This file finds the gaps in `protect` rules, and refuses one that lacks `best-effort`. The
 * planner, the clean-up and `ambit` call it, with the caller's rights over files.
 */
#include "enforcer/services/plan/protect_gaps.h"

#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/pool.h"

bool writes_reach_host(const struct view *view, const char *path)
{
    const struct path_verdict verdict = match_path(&view->mounted, path);
    return verdict.writable && kind_writes_host(verdict.tree->entry.kind);
}

/* Nothing can be mounted on a missing path, so a denial of one stops no write. */
static struct grants mounted_of(const struct grants *grants)
{
    struct grant *items = pool_alloc(grants->count * sizeof(*items));
    struct grants mounted = {items, 0, grants->run_any};
    FOR_EACH(grant, *grants)
        if (grant->mode != 0 || !kind_is_denial(grant->entry.kind))
            items[mounted.count++] = *grant;
    return mounted;
}

static const char *path_of(const struct wildcard *gap)
{
    return pool_join(gap->root, gap->pattern, strlen(gap->pattern));
}

static bool is_open(const struct view *view, const struct wildcard *gap)
{
    const char *wild = gap->pattern + gap->literal;
    if (strchr(wild, '*') == NULL)
        return writes_reach_host(view, path_of(gap));
    if (writes_reach_host(view, gap->root))
        return true;
    if (strstr(wild, "**/") == NULL)
        return false;
    FOR_EACH(grant, view->mounted)
        if (kind_writes_host(grant->entry.kind) && path_within(grant->path, gap->root) &&
            writes_reach_host(view, grant->path))
            return true;
    return false;
}

/*
 * Inside a writable tree the workload may replace any directory with a link, the root of an inner
 * writable tree included. So the later search starts at the outermost, and follows no link.
 */
static struct wildcard from_fixed_root(const struct view *view, struct wildcard gap)
{
    const char *root = gap.root;
    while (strcmp(root, "/") != 0 && writes_reach_host(view, parent_of(root)))
        root = parent_of(root);
    const char *below = path_of(&gap) + strlen(root);
    below += *below == '/';
    return (struct wildcard){gap.entry, root, below,
                             gap.literal + strlen(below) - strlen(gap.pattern)};
}

void protect_gaps_find(struct view *view, const struct expansion *expansion)
{
    if (expansion->protect_gaps.count == 0)
        return;
    struct wildcard *kept = pool_alloc(expansion->protect_gaps.count * sizeof(*kept));
    view->mounted = mounted_of(&view->grants);
    view->protect_gaps.items = kept;
    FOR_EACH(gap, expansion->protect_gaps) {
        if (!is_open(view, gap))
            continue;
        if (!(gap->entry.flags & RULE_BEST_EFFORT))
            fail_rule(&view->roots.launch->bundle.policy, gap->entry.origin,
                      "%s could be created during the run, and only what exists can be "
                      "protected; create it first, add `best-effort`, or use `draft`",
                      path_of(gap));
        kept[view->protect_gaps.count++] = from_fixed_root(view, *gap);
    }
}
