/*
 * This file resolves every path rule on this host, refuses those that cannot hold, and sorts the
 * grants. The planner calls it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/view.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/services/plan/commands.h"
#include "enforcer/services/plan/denials.h"
#include "enforcer/services/plan/git/checkouts.h"
#include "enforcer/services/plan/host_name.h"
#include "enforcer/services/plan/inspection.h"
#include "enforcer/services/plan/kept.h"
#include "enforcer/services/plan/lstat_cache.h"
#include "enforcer/services/plan/own_files.h"
#include "enforcer/services/plan/pool.h"
#include "enforcer/services/plan/protect_gaps.h"
#include "enforcer/services/plan/stores/stores.h"

struct builder {
    const struct launch *launch;
    const struct policy *policy;
    const struct roots *roots;
    struct bounds bounds;
    LIST(struct grant) grants;
    LIST(struct candidate)
    deferred; /* `run` and `load` rules that fail unless another rule grants the same */
};

static void add_grant(struct builder *builder, const struct mount_entry *entry,
                      const struct resolved_path *resolved)
{
    *PUSH(builder->grants) = (struct grant){
        .path = resolved->path,
        .entry = *entry,
        .mode = resolved->mode,
        .owner = resolved->owner,
        .group = resolved->group,
        .personal =
            entry->origin != ORIGIN_BASELINE && bounds_hold(&builder->bounds, resolved->path),
    };
}

/*
 * A grant's links are recreated, so that it keeps its names, unless `at` takes those away. A
 * denial's must not be redirected.
 */
static void add_links(struct builder *builder, const struct mount_entry *entry,
                      const struct resolved_path *resolved)
{
    const uint32_t kind = kind_is_denial(entry->kind) ? PATH_PROTECT : MOUNT_LINK;
    const struct move *move =
        kind == MOUNT_LINK ? roots_move(builder->roots, resolved->path) : NULL;
    for (const struct followed_link *link = resolved->links; link != NULL; link = link->earlier)
        if (move == NULL || path_within(link->path, move->source))
            *PUSH(builder->grants) =
                (struct grant){.path = link->path,
                               .entry = {.origin = entry->origin, .kind = kind},
                               .text = link->target,
                               .mode = S_IFLNK,
                               .leads_to_hidden = entry->kind == PATH_HIDE};
}

static void add_baseline(struct builder *builder, const struct roots *roots,
                         const struct mount_entry *entry)
{
    const char *path = policy_text(builder->policy, entry->path);
    if (roots_image(roots) != NULL && !path_is_kernels(path))
        path = pool_join(roots_image(roots), path + 1, strlen(path + 1));
    struct stat status;
    const bool on_host = entry->kind != MOUNT_GENERATED || lstat(path, &status) == 0;
    *PUSH(builder->grants) = (struct grant){
        .path = path,
        .entry = *entry,
        .text =
            host_name_list(policy_text(builder->policy, entry->path),
                           roots_expand_file(roots, policy_text(builder->policy, entry->detail))),
        .mode = on_host ? S_IFREG : 0,
    };
}

/* An image's link may lead to /proc or /dev, and then means the sandbox's own. */
static bool is_kernels_in_image(const struct builder *builder, const char *path)
{
    return walk_is_in_image(path) && path_is_kernels(path + strlen(roots_image(builder->roots)));
}

static const char *wrong_type(uint32_t kind, mode_t mode)
{
    const bool device = S_ISCHR(mode) || S_ISBLK(mode);
    const mode_t wanted = kind_info(kind)->file_type;
    if (wanted == S_IFCHR)
        return device ? NULL : "is not a device";
    if (wanted == S_IFSOCK)
        return S_ISSOCK(mode) ? NULL : "is not a socket";
    if (wanted == S_IFDIR)
        return S_ISDIR(mode) ? NULL : "is not a directory";
    if (device)
        return "is a device; grant it with `device`";
    return S_ISSOCK(mode) ? "is a socket; grant it with `socket`" : NULL;
}

static _Noreturn void refuse(const struct builder *builder, const struct candidate *candidate)
{
    const struct resolved_path *resolved = &candidate->resolved;
    const struct followed_link *escape = bounds_escape(&builder->bounds, resolved);
    errno = resolved->error;
    if (escape != NULL)
        fail_rule(builder->policy, candidate->entry.origin,
                  "the symlink %s leads outside its parameter or writable tree, to %s; remove the "
                  "link, or name its target in the rule",
                  escape->path, resolved->path);
    if ((errno == ENOENT || errno == ENOTDIR) && walk_is_in_image(resolved->path))
        fail_rule(builder->policy, candidate->entry.origin,
                  "the image has no %s; add `optional` if it may be missing, or take the host's "
                  "with `read PATH at PLACE`",
                  resolved->path + strlen(roots_image(builder->roots)));
    if (errno == ENOENT || errno == ENOTDIR)
        fail_rule(builder->policy, candidate->entry.origin,
                  "%s does not exist; add `optional` if it may be missing", resolved->path);
    fail_rule(builder->policy, candidate->entry.origin, "cannot reach %s: %m%s", resolved->path,
              errno == EACCES ? "; the launcher must be able to enter each directory on the way"
                              : "");
}

/* Whether the path's absence is no reason to stop. */
static bool may_be_absent(const struct candidate *candidate)
{
    const int error = candidate->resolved.error;
    const bool absent = error == ENOENT || error == ENOTDIR || error == EACCES || error == ELOOP;
    return candidate->resolved.dangling || (absent && (candidate->entry.flags & RULE_OPTIONAL));
}

static void admit_grant(struct builder *builder, const struct candidate *candidate)
{
    const struct mount_entry *entry = &candidate->entry;
    const struct resolved_path *resolved = &candidate->resolved;
    const bool is_code = kind_is_code(entry->kind);
    const bool creatable = kind_is_scratch(entry->kind) && !resolved->dangling;
    const bool absent = resolved->error != 0 && !creatable;
    if (bounds_escape(&builder->bounds, resolved) != NULL ||
        (absent && !may_be_absent(candidate))) {
        if (!is_code)
            refuse(builder, candidate);
        *PUSH(builder->deferred) = *candidate;
        return;
    }
    if (absent && !resolved->dangling)
        return;
    add_links(builder, entry, resolved);
    if (is_kernels_in_image(builder, resolved->path))
        return;
    if (!builder->launch->in_place && path_within(resolved->path, "/proc")) {
        if (resolved->links == NULL) /* a link such as /etc/mtab may point into the sandbox's own */
            fail_rule(builder->policy, entry->origin,
                      "the host's /proc cannot be granted; remove the rule, since the sandbox has "
                      "a /proc of its own");
        return;
    }
    const char *fault = resolved->error == 0 ? wrong_type(entry->kind, resolved->mode) : NULL;
    if (fault != NULL)
        fail_rule(builder->policy, entry->origin, "%s %s", resolved->path, fault);
    if (!absent)
        add_grant(builder, entry, resolved);
}

static void admit_denial(struct builder *builder, const struct candidate *candidate)
{
    const struct resolved_path *resolved = &candidate->resolved;
    add_links(builder, &candidate->entry, resolved);
    const int error = resolved->error;
    /* A loop of links, or a link to /dev/null, has nothing left to cover. */
    if (resolved->path == NULL || error == ELOOP || is_kernels_in_image(builder, resolved->path) ||
        (resolved->links != NULL && S_ISCHR(resolved->mode)))
        return;
    const bool out_of_reach = error == EACCES && is_shut(resolved->path) &&
                              builder->launch->workload.uid == builder->launch->caller.uid;
    if (error != 0 && error != ENOENT && error != ENOTDIR && !out_of_reach)
        refuse(builder, candidate);
    add_grant(builder, &candidate->entry, resolved);
}

/* On one path `write` beats `read`. Other trees can meet only through parameters and symlinks. */
static void check_conflicts(const struct builder *builder)
{
    const struct grant *tree = NULL;
    FOR_EACH(grant, builder->grants) {
        const uint32_t kind = grant->entry.kind;
        if (!kind_is_tree(kind) && kind != MOUNT_EMPTY)
            continue;
        if (tree != NULL && strcmp(tree->path, grant->path) == 0 && tree->entry.kind != kind &&
            kind != PATH_WRITE) {
            char other[512];
            fail_rule(builder->policy, tree->entry.origin,
                      "%s is also the path of %s; keep one of the two rules, or give them "
                      "different paths",
                      tree->path,
                      policy_cite(builder->policy, grant->entry.origin, other, sizeof(other)));
        }
        tree = grant;
    }
}

/* A virtual environment's `python3` is a link that means the image's file, and not the host's. */
static struct resolved_path target_inside(const struct view *view,
                                          const struct resolved_path *resolved)
{
    const struct followed_link *first = resolved->links;
    while (first != NULL && first->earlier != NULL)
        first = first->earlier;
    if (first == NULL || view->roots.moves.count == 0 ||
        strcmp(walk(NULL, first->path).path, resolved->path) != 0)
        return *resolved;
    return roots_follow_inside(&view->roots, NULL, first->path);
}

/* A link that leaves its tree grants nothing, which is no fault if its target needs no grant. */
static void decide_deferred(struct builder *builder, const struct view *view)
{
    FOR_EACH(candidate, builder->deferred) {
        const struct resolved_path target = target_inside(view, &candidate->resolved);
        const struct path_verdict verdict = match_path(&view->grants, target.path);
        if (target.error == 0 &&
            (candidate->entry.kind == PATH_RUN ? verdict.runnable : verdict.mappable)) {
            candidate->resolved = target;
            continue;
        }
        const bool on_scratch = verdict.tree != NULL && kind_is_scratch(verdict.tree->entry.kind) &&
                                strcmp(verdict.tree->path, candidate->resolved.path) == 0;
        if (!on_scratch || bounds_escape(&builder->bounds, &candidate->resolved) != NULL)
            refuse(builder, candidate);
    }
    FOR_EACH(candidate, builder->deferred)
        if (candidate->resolved.error != 0)
            add_grant(builder, &candidate->entry, &candidate->resolved);
}

static void admit_from(struct builder *builder, const struct expansion *expansion, size_t first)
{
    for (size_t i = first; i < expansion->candidates.count; i++) {
        const struct candidate *candidate = &expansion->candidates.items[i];
        if (candidate->entry.kind != PATH_CHECKOUT)
            (kind_is_denial(candidate->entry.kind) ? admit_denial : admit_grant)(builder,
                                                                                 candidate);
    }
}

static void sort_into(struct view *view, struct builder *builder)
{
    if (builder->grants.count > 0)
        qsort(builder->grants.items, builder->grants.count, sizeof(struct grant), grant_compare);
    view->grants = (struct grants){builder->grants.items, builder->grants.count,
                                   policy_setting(builder->policy, SETTING_RUN_ANY)};
}

/* What a `checkout` rule needs depends on what the other rules make writable. */
static void add_checkouts(struct builder *builder, struct view *view, struct expansion *expansion)
{
    const size_t admitted = expansion->candidates.count;
    const grant_list more = checkouts_plan(view, &builder->bounds, expansion);
    FOR_EACH(grant, more)
        *PUSH(builder->grants) = *grant;
    admit_from(builder, expansion, admitted);
    if (more.count > 0) {
        sort_into(view, builder);
        checkouts_mark_served(builder->grants.items, builder->grants.count);
    }
    free(more.items);
}

/* They may take a tree's place, so this comes after `check_conflicts`. */
static void add_trust_stores(struct builder *builder, struct view *view)
{
    const grant_list files = stores_plan(view);
    FOR_EACH(file, files)
        *PUSH(builder->grants) = *file;
    if (files.count > 0)
        sort_into(view, builder);
    free(files.items);
}

static void hide_state_folders(struct builder *builder, struct view *view)
{
    const struct expansion folders = kept_exposed_folders(view);
    admit_from(builder, &folders, 0);
    if (folders.candidates.count > 0)
        sort_into(view, builder);
    free(folders.candidates.items);
}

struct view view_resolve(const struct launch *launch)
{
    lstat_cache_enable(true);
    struct view view = {.roots = roots_resolve(launch)};
    struct builder builder = {
        .launch = launch, .policy = &launch->bundle.policy, .roots = &view.roots};
    struct expansion expansion = {.roots = &view.roots};
    if (roots_image(&view.roots) != NULL) /* no rule on the store's directory reaches into it */
        *PUSH(builder.grants) =
            (struct grant){.path = roots_image(&view.roots), .entry.kind = KIND_FRESH_START};
    FOR_EACH(entry, launch->bundle.mounts) {
        if (kind_info(entry->kind)->role == ROLE_UNKNOWN)
            fail_rule(builder.policy, entry->origin,
                      "this release cannot enforce its kind; upgrade");
        if (kind_is_made(entry->kind))
            add_baseline(&builder, &view.roots, entry);
        else if (entry->kind == PATH_CHECKOUT)
            checkouts_search(&expansion, entry);
        else if (!is_command_name(policy_text(builder.policy, entry->path)) &&
                 !kept_expand(&expansion, entry))
            expand_entry(&expansion, entry);
    }
    expand_deep(&expansion);
    builder.bounds = bounds_collect(&expansion);
    commands_look_up(&view, &builder.bounds, &expansion);
    own_files_cover(&builder.bounds, &expansion);
    inspection_hide_secrets(&expansion);
    admit_from(&builder, &expansion, 0);

    sort_into(&view, &builder);
    decide_deferred(&builder, &view);
    if (builder.grants.count > view.grants.count)
        sort_into(&view, &builder);
    add_checkouts(&builder, &view, &expansion);
    check_conflicts(&builder);
    hide_state_folders(&builder, &view);
    add_trust_stores(&builder, &view);
    protect_gaps_find(&view, &expansion);
    view.indexes = expansion.indexes;
    view.grants.items =
        pool_copy(builder.grants.items, builder.grants.count * sizeof(struct grant));

    lstat_cache_enable(false);
    free(builder.grants.items);
    free(builder.deferred.items);
    free(expansion.candidates.items);
    free(expansion.protect_gaps.items);
    return view;
}

bool view_hides(const struct view *view, const char *path)
{
    return match_path(&view->grants, path).hide != NULL || denials_hide(view, path);
}

void view_add(struct view *view, const grant_list *more)
{
    if (more->count == 0)
        return;
    const size_t count = view->grants.count + more->count;
    struct grant *all = pool_alloc(count * sizeof(*all));
    memcpy(mempcpy(all, more->items, more->count * sizeof(*all)), view->grants.items,
           view->grants.count * sizeof(*all));
    qsort(all, count, sizeof(*all), grant_compare);
    view->grants.items = all;
    view->grants.count = count;
}
