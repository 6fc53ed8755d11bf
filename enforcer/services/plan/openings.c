#include "enforcer/services/plan/openings.h"

#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/pool.h"

bool openings_reach(const struct view *view, const char *path)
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

static const char *path_of(const struct wildcard *opening)
{
    return pool_join(opening->root, opening->pattern, strlen(opening->pattern));
}

static bool is_open(const struct view *view, const struct wildcard *opening)
{
    const char *wild = opening->pattern + opening->literal;
    if (strchr(wild, '*') == NULL)
        return openings_reach(view, path_of(opening));
    if (openings_reach(view, opening->root))
        return true;
    if (strstr(wild, "**/") == NULL)
        return false;
    FOR_EACH(grant, view->mounted)
        if (kind_writes_host(grant->entry.kind) && path_within(grant->path, opening->root) &&
            openings_reach(view, grant->path))
            return true;
    return false;
}

/*
 * Inside a writable tree the workload may replace any directory with a link, the root of an inner
 * writable tree included. So the later search starts at the outermost, and follows no link.
 */
static struct wildcard from_fixed_root(const struct view *view, struct wildcard opening)
{
    const char *root = opening.root;
    while (strcmp(root, "/") != 0 && openings_reach(view, parent_of(root)))
        root = parent_of(root);
    const char *below = path_of(&opening) + strlen(root);
    below += *below == '/';
    return (struct wildcard){opening.entry, root, below,
                             opening.literal + strlen(below) - strlen(opening.pattern)};
}

void openings_settle(struct view *view, const struct expansion *expansion)
{
    if (expansion->openings.count == 0)
        return;
    struct wildcard *kept = pool_alloc(expansion->openings.count * sizeof(*kept));
    view->mounted = mounted_of(&view->grants);
    view->openings.items = kept;
    FOR_EACH(opening, expansion->openings) {
        if (!is_open(view, opening))
            continue;
        if (!(opening->entry.flags & RULE_BEST_EFFORT))
            fail_rule(&view->roots.launch->bundle.policy, opening->entry.origin,
                      "%s could be created during the run, and only what exists can be "
                      "protected; create it first, add `best-effort`, or use `draft`",
                      path_of(opening));
        kept[view->openings.count++] = from_fixed_root(view, *opening);
    }
}
