/*
 * This file chooses the grants of the container around a full sandbox. The launch inside sees only
 * what is mounted, so the container still covers what that launch could not find by itself.
 */
#include "compiler/tools/export/host/outer_view.h"

#include <string.h>

#include "compiler/front/resolve/rule_lookup.h"
#include "compiler/tools/export/container.h"
#include "enforcer/services/plan/backing.h"

static bool is_followed_by(const struct resolved_path *root, const char *path)
{
    for (const struct followed_link *link = root->links; link != NULL; link = link->earlier)
        if (strcmp(link->path, path) == 0)
            return true;
    return false;
}

/* The launch inside is given its home directory and its parameters by their real paths. */
static bool leads_to_a_root(const struct export_job *job, const struct grant *link)
{
    bool leads = is_followed_by(&job->roots.home, link->path);
    for (size_t i = 0; i < job->policy->params.count; i++)
        leads |= is_followed_by(&job->roots.params[i], link->path);
    return leads;
}

static bool lies_in_a_host_tree(const struct view *view, const struct grant *grant)
{
    const struct path_verdict above = match_path(&view->grants, parent_of(grant->path));
    return shows_host(&above);
}

static bool needs_a_missing_link(const struct export_job *job, const struct view *view,
                                 origin_id origin)
{
    FOR_EACH(link, view->grants)
        if (link->entry.origin == origin && S_ISLNK(link->mode) && !leads_to_a_root(job, link) &&
            !lies_in_a_host_tree(view, link))
            return true;
    return false;
}

/*
 * The planner adds denials that no rule spells: for the policy's own files, and for what git's
 * settings on this host name. Nor can the launch follow a symlink that lies outside every tree.
 */
static bool is_found_inside(const struct export_job *job, const struct view *view,
                            const struct grant *denial)
{
    FOR_EACH(rule, job->policy->paths)
        if (rule->origin == denial->entry.origin && kind_is_denial(rule->kind))
            return !needs_a_missing_link(job, view, rule->origin);
    return false;
}

/* A symlink cannot be mounted on, and nothing is created for a missing path. */
static bool is_mounted(const struct export_job *job, const struct view *view,
                       const struct grant *grant)
{
    const uint32_t kind = grant->entry.kind;
    if (kind_is_denial(kind))
        return grant->mode != 0 && !S_ISLNK(grant->mode) && !is_found_inside(job, view, grant);
    if (kind == MOUNT_LINK)
        return !leads_to_a_root(job, grant);
    if (kind_is_read_only_tree(kind) || kind_is_draft(kind) || kind_is_code(kind))
        return !lies_in_a_host_tree(view, grant) ||
               needs_a_missing_link(job, view, grant->entry.origin);
    return !kind_is_scratch(kind);
}

/* In the launch's place, the container can only cover a path that exists now. */
static void assess_restriction(struct export_job *job, const struct view *view,
                               const struct grant *grant)
{
    const origin_id origin = grant->entry.origin;
    const uint32_t kind = grant->entry.kind;
    const bool is_covered = (kind == PATH_HIDE || kind == PATH_PROTECT) && grant->mode != 0 &&
                            strchr(origin_rule(job->policy, origin), '*') == NULL;
    if (origin != ORIGIN_BASELINE && !S_ISLNK(grant->mode) && !is_covered &&
        lies_in_a_host_tree(view, grant) && needs_a_missing_link(job, view, origin))
        coverage_lose(&job->coverage, origin, LOSS_WIDER,
                      "it goes through a symlink that the container lacks; name the real path");
}

/* The container has the host's tree under the host's name, on top of what the image has there. */
static void assess_places(struct export_job *job)
{
    const struct policy bare = {.texts = job->policy->texts};
    FOR_EACH(rule, job->policy->places)
        if (container_image_supplies(&bare, rule->path, PATH_READ))
            coverage_lose(&job->coverage, rule->origin, LOSS_NARROWER,
                          "the host's files also take the place of the image's at that path");
}

/* The launch inside may see too little to give these notices, as in a linked worktree. */
static void assess_checkouts(struct export_job *job, const struct view *view)
{
    FOR_EACH(line, view->git.notices)
        coverage_note(&job->coverage, *line);
    FOR_EACH(rule, job->policy->paths)
        if (rule->kind == PATH_CHECKOUT)
            coverage_lose(&job->coverage, rule->origin, LOSS_WIDER,
                          "the container lacks your git settings, so the hooks and files that they "
                          "name are protected only if they exist now");
}

struct view outer_view(struct export_job *job, const struct view *whole)
{
    TABLE(struct grant) grants = {0};
    FOR_EACH(grant, whole->grants) {
        if (kind_is_denial(grant->entry.kind) || kind_is_scratch(grant->entry.kind))
            assess_restriction(job, whole, grant);
        if (!is_mounted(job, whole, grant))
            continue;
        struct grant copy = *grant;
        copy.entry.kind = kind_is_draft(copy.entry.kind) ? PATH_READ : copy.entry.kind;
        *APPEND(job->arena, grants) = copy;
    }
    assess_places(job);
    assess_checkouts(job, whole);
    job->launch.home = job->roots.home.path != NULL ? job->roots.home.path : job->launch.home;
    return (struct view){.roots = whole->roots,
                         .grants = {grants.items, grants.count, whole->grants.run_any}};
}
