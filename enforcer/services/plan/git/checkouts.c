/*
 * This file finds the repositories of a checkout, and decides which directories the git service
 * serves. What it finds at the launch is taken for the host's own.
 */
#include "enforcer/services/plan/git/checkouts.h"

#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/bundle/landlock.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/git/hooks.h"
#include "enforcer/services/plan/git/older_modules.h"
#include "enforcer/services/plan/pool.h"

enum {
    MOST_VIEWS = 100 /* libfuse takes one of the process's few thread keys for each */
};

struct planner {
    struct view *view;
    struct expansion *expansion;
    struct git_user_settings settings;
    grant_list views;
    LIST(struct git_work_tree) work_trees;
    word_list notices;
    /* These describe the rule in hand. */
    const struct mount_entry *rule;
    struct resolved_path root;
    const char
        *shared; /* the git directory outside `root` that its `.git` file is confirmed to name */
    bool needs_views;
};

static struct resolved_path root_of(const struct roots *roots, const struct mount_entry *rule)
{
    return roots_walk(roots, policy_text(&roots->launch->bundle.policy, rule->path));
}

void checkouts_search(struct expansion *expansion, const struct mount_entry *entry)
{
    const struct resolved_path root = root_of(expansion->roots, entry);
    if (S_ISDIR(root.mode))
        *PUSH(expansion->deep) = (struct wildcard){*entry, root.path, "**/.git", 0};
    else if (!(entry->flags & RULE_OPTIONAL))
        fail_rule(&expansion->roots->launch->bundle.policy, entry->origin, "%s is not a directory",
                  root.path);
}

/* Takes over `text`. */
static void add_notice(struct planner *planner, char *text)
{
    char rule[512];
    FREEING char *const owned = text;
    FREEING char *const line = format_text("%s: %s",
                                           policy_cite(&planner->view->roots.launch->bundle.policy,
                                                       planner->rule->origin, rule, sizeof(rule)),
                                           owned);
    *PUSH(planner->notices) = pool_text(line);
}

static struct path_verdict verdict_on(const struct planner *planner, const char *path)
{
    return match_path(&planner->view->grants, path);
}

static bool writes_host(const struct planner *planner, const char *path)
{
    const struct path_verdict verdict = verdict_on(planner, path);
    return verdict.writable && kind_writes_host(verdict.tree->entry.kind);
}

static struct mount_entry protection_of(const struct planner *planner)
{
    return (struct mount_entry){
        .origin = planner->rule->origin, .kind = PATH_PROTECT, .flags = RULE_BEST_EFFORT};
}

static void protect(struct planner *planner, struct resolved_path resolved)
{
    const struct mount_entry entry = protection_of(planner);
    expand_resolved(planner->expansion, &entry, resolved);
}

static void protect_patterns(struct planner *planner, const char *directory,
                             const char *const *patterns)
{
    const struct mount_entry entry = protection_of(planner);
    for (; *patterns != NULL; patterns++)
        expand_from(planner->expansion, &entry, walk(NULL, directory), *patterns);
}

static void add_view(struct planner *planner, const char *path, enum served served, uint32_t kind)
{
    const bool has_fuse = planner->view->roots.launch->fuse_error == 0;
    planner->needs_views |= kind == PATH_WRITE;
    FOR_EACH(view, planner->views)
        if (path_within(path, view->path))
            return;
    if (has_fuse && planner->views.count >= MOST_VIEWS) {
        add_notice(planner, format_text("%s is read-only, since a run serves at most %d git "
                                        "directories; `protect` those that need no changes",
                                        path, MOST_VIEWS));
        protect(planner, walk(NULL, path));
    } else if (has_fuse) {
        const bool runs_any = planner->view->grants.run_any != NULL;
        *PUSH(planner->views) = (struct grant){
            .path = pool_text(path),
            .entry = {.origin = planner->rule->origin,
                      .kind = kind,
                      .access = kind_info(kind)->access | (runs_any ? RIGHT_EXECUTE : 0)},
            .mode = S_IFDIR,
            .served = served};
    }
}

static void add_work_tree(struct planner *planner, const char *path, const char *git_directory)
{
    struct stat status;
    if (lstat(git_directory != NULL ? pool_join(path, ".git", 4) : path, &status) == 0)
        *PUSH(planner->work_trees) =
            (struct git_work_tree){path, git_directory, status.st_dev, status.st_ino};
}

struct submodule_search {
    struct planner *planner;
    const char *work_tree;
};

/* The host's git would obey a `.git` that appeared here, so the whole directory is served. */
static void on_submodule(void *context, const char *name)
{
    const struct submodule_search *search = context;
    const struct resolved_path directory =
        walk(NULL, pool_join(search->work_tree, name, strlen(name)));
    const struct resolved_path entry = walk(&directory, ".git");
    if (*name == '\0' || !S_ISDIR(directory.mode) || directory.links != NULL || entry.error == 0 ||
        entry.dangling || !writes_host(search->planner, directory.path))
        return;
    add_view(search->planner, directory.path, SERVED_WORK_TREE, PATH_WRITE);
    add_work_tree(search->planner, directory.path, NULL);
}

/* A rule on the very directory, or a draft of it, says what the policy wants there. */
static void grant_shared_directory(struct planner *planner, const char *directory)
{
    const struct path_verdict verdict = verdict_on(planner, directory);
    const bool writes = writes_host(planner, planner->root.path);
    planner->shared = directory;
    if (writes_host(planner, directory)) {
        add_view(planner, directory, SERVED_GIT_DIRECTORY, PATH_WRITE);
        return;
    }
    if (verdict.hide != NULL || backing_of(&verdict) == BACKING_DRAFT ||
        (shows_host(&verdict) && (!writes || strcmp(verdict.tree->path, directory) == 0)))
        return;
    if (planner->view->roots.launch->fuse_error == 0)
        add_view(planner, directory, SERVED_GIT_DIRECTORY, writes ? PATH_WRITE : PATH_READ);
    else if (planner->rule->flags & RULE_BEST_EFFORT)
        add_notice(planner, format_text("without FUSE, git works in this linked worktree only with "
                                        "the rule `%s \"%s\"`",
                                        writes ? "write" : "read", directory));
    planner->needs_views |= writes;
}

/* Returns the git directory that this `.git` is or names, or NULL. */
static const char *take_entry(struct planner *planner, const char *work_tree,
                              struct resolved_path entry)
{
    if (!S_ISDIR(entry.mode))
        protect(planner, entry);
    else if (entry.links != NULL)
        *PUSH(planner->expansion->candidates) =
            (struct candidate){protection_of(planner), {.links = entry.links}};
    FREEING char *const link = git_read(work_tree, ".git", NULL);
    FREEING char *const named = git_directory_named(work_tree, link);
    const struct resolved_path directory = named != NULL ? walk(NULL, named) : entry;
    if (!S_ISDIR(directory.mode))
        return NULL;
    FREEING char *const common = git_common_directory(directory.path);
    const bool is_top = strcmp(work_tree, planner->root.path) == 0;
    FREEING char *const confirmed = is_top ? git_confirmed_directory(work_tree) : NULL;
    const struct path_verdict verdict = verdict_on(planner, common);
    if (confirmed != NULL && !path_within(common, planner->root.path))
        grant_shared_directory(planner, pool_text(common));
    else if (writes_host(planner, common))
        add_view(planner, common, SERVED_GIT_DIRECTORY, PATH_WRITE);
    else if (is_top && !shows_host(&verdict) && verdict.hide == NULL)
        add_notice(planner,
                   format_text("git cannot work here, since %s does not name this checkout "
                               "in turn; run `git worktree repair`, or grant it with `write`",
                               directory.path));
    return directory.path;
}

/* With a symlink for `.git`, the last link of the list is that one. */
static const char *work_tree_of(const struct resolved_path *entry)
{
    const char *path = entry->path;
    for (const struct followed_link *link = entry->links; link != NULL; link = link->earlier)
        path = link->path;
    return parent_of(path);
}

static int compare_depths(const void *left, const void *right)
{
    const size_t a = strlen(work_tree_of(left));
    const size_t b = strlen(work_tree_of(right));
    return (a > b) - (a < b);
}

/* Outer repositories come first, so that a view is never added inside a later one. */
static void find_repositories(struct planner *planner)
{
    LIST(struct resolved_path) entries = {0};
    FOR_EACH(candidate, planner->expansion->candidates)
        if (candidate->entry.kind == PATH_CHECKOUT &&
            candidate->entry.origin == planner->rule->origin)
            *PUSH(entries) = candidate->resolved;
    if (entries.count > 0)
        qsort(entries.items, entries.count, sizeof(*entries.items), compare_depths);
    const bool is_bare = walk(&planner->root, ".git").error != 0 &&
                         S_ISREG(walk(&planner->root, "HEAD").mode) &&
                         S_ISDIR(walk(&planner->root, "objects").mode);
    if (is_bare && writes_host(planner, planner->root.path))
        add_view(planner, planner->root.path, SERVED_GIT_DIRECTORY, PATH_WRITE);
    FOR_EACH(entry, entries) {
        const char *work_tree = work_tree_of(entry);
        const struct path_verdict verdict = verdict_on(planner, work_tree);
        const char *directory =
            shows_host(&verdict) ? take_entry(planner, work_tree, *entry) : NULL;
        if (directory == NULL)
            continue;
        add_work_tree(planner, work_tree, directory);
        if (writes_host(planner, work_tree))
            git_list_submodules(directory, on_submodule,
                                &(struct submodule_search){planner, work_tree});
    }
    free(entries.items);
}

static void protect_if_exposed(struct planner *planner, const struct resolved_path resolved)
{
    bool exposed = resolved.path != NULL && verdict_on(planner, resolved.path).writable;
    for (const struct followed_link *link = resolved.links; link != NULL; link = link->earlier)
        exposed |= verdict_on(planner, link->path).writable;
    if (exposed || (planner->shared != NULL && path_within(resolved.path, planner->shared)))
        protect(planner, resolved);
}

static bool is_served(const struct planner *planner, const char *path)
{
    FOR_EACH(view, planner->views)
        if (path_within(path, view->path))
            return true;
    return false;
}

static void add_candidate(struct planner *planner, uint32_t kind, const char *path)
{
    *PUSH(planner->expansion->candidates) = (struct candidate){
        {.origin = planner->rule->origin, .kind = kind, .access = kind_info(kind)->access},
        walk(NULL, path)};
}

/*
 * Settings may have been a workload's once, so they grant nothing outside the checkout. The
 * read-only tree takes the hooks out of the view, in which nothing may be executed.
 */
static void on_hook(void *context, const struct resolved_path *hook, bool has_program)
{
    struct planner *planner = context;
    const struct path_verdict verdict = verdict_on(planner, hook->path);
    protect_if_exposed(planner, *hook);
    if (!has_program || (verdict.runnable && shows_host(&verdict)))
        return;
    const bool is_own = path_within(hook->path, planner->root.path) ||
                        (planner->shared != NULL && path_within(hook->path, planner->shared));
    if (!is_own || verdict.deny_run != NULL || verdict.hide != NULL) {
        add_notice(planner, git_hooks_explain_skipped(hook->path));
        return;
    }
    if (is_served(planner, hook->path))
        add_candidate(planner, PATH_READ, hook->path);
    if (is_served(planner, hook->path) || shows_host(&verdict))
        add_candidate(planner, PATH_RUN, hook->path);
}

/* The user's own hook folders stand first in the list, and count for every repository. */
static void protect_what_settings_name(struct planner *planner, const struct git_work_tree *tree)
{
    struct git_user_settings *settings = &planner->settings;
    const size_t users_folders = settings->hook_folders.count;
    const size_t users_sources = settings->sources.count;
    FREEING char *const common = git_common_directory(tree->git_directory);
    git_user_settings_add_repository(settings, pool_join(common, "config", strlen("config")));
    git_user_settings_add_repository(
        settings, pool_join(tree->git_directory, "config.worktree", strlen("config.worktree")));
    for (size_t i = users_sources; i < settings->sources.count; i++) {
        const struct resolved_path source = walk(NULL, settings->sources.items[i]);
        const bool is_own = source.links == NULL &&
                            strstr(settings->sources.items[i], "/../") == NULL &&
                            (strcmp(strrchr(source.path, '/'), "/config") == 0 ||
                             strcmp(strrchr(source.path, '/'), "/config.worktree") == 0) &&
                            path_within(source.path, common);
        if (!is_own)
            protect_if_exposed(planner, source);
    }
    git_hooks_visit(tree->path, common, &settings->hook_folders, on_hook, planner);
    settings->hook_folders.count = users_folders;
    settings->sources.count = users_sources;
}

static void fall_back(struct planner *planner)
{
    const int error = planner->view->roots.launch->fuse_error;
    if (planner->needs_views && !(planner->rule->flags & RULE_BEST_EFFORT))
        fail_rule(
            &planner->view->roots.launch->bundle.policy, planner->rule->origin,
            "it needs FUSE, and /dev/fuse cannot be opened: %s; let this user open it, launch "
            "through sudo, or accept a weaker protection by adding `best-effort`, as in "
            "`use std/checkout best-effort`",
            strerror(error));
    if (planner->needs_views)
        add_notice(
            planner,
            format_text("without FUSE (/dev/fuse: %s), git cannot record upstreams, remotes, "
                        "worktrees or submodules, and new hooks, settings and unfinished "
                        "rebases, the host's too, are quarantined only when the run ends",
                        strerror(error)));
    protect_patterns(planner, planner->root.path, checkout_protections);
    if (planner->shared != NULL && writes_host(planner, planner->shared))
        protect_patterns(planner, planner->shared, shared_protections);
}

static void plan_rule(struct planner *planner, const struct mount_entry *rule)
{
    const size_t earlier = planner->work_trees.count;
    planner->rule = rule;
    planner->root = root_of(&planner->view->roots, rule);
    planner->shared = NULL;
    planner->needs_views = false;
    if (!S_ISDIR(planner->root.mode))
        return;
    find_repositories(planner);
    if (planner->settings.has_hook_commands)
        add_notice(planner,
                   format_text("git skips the hooks that your own settings define with "
                               "hook.NAME.command; define them in the repository's settings"));
    FOR_EACH(source, planner->settings.sources)
        protect_if_exposed(planner, walk(NULL, *source));
    for (size_t i = earlier; i < planner->work_trees.count; i++)
        if (planner->work_trees.items[i].git_directory != NULL)
            protect_what_settings_name(planner, &planner->work_trees.items[i]);

    const struct path_verdict verdict = verdict_on(planner, planner->root.path);
    struct wildcard later = {*rule, planner->root.path, "**/.git", 0};
    later.entry.flags |= RULE_BEST_EFFORT;
    if (planner->view->roots.launch->fuse_error != 0)
        fall_back(planner);
    else if (backing_of(&verdict) == BACKING_DRAFT)
        protect_patterns(planner, planner->root.path, checkout_protections);
    else /* the clean-up checks the repositories that appear during the run */
        *PUSH(planner->expansion->protect_gaps) = later;
}

static bool has_checkout(const struct bundle *bundle)
{
    FOR_EACH(entry, bundle->mounts)
        if (entry->kind == PATH_CHECKOUT)
            return true;
    return false;
}

grant_list checkouts_plan(struct view *view, const struct bounds *bounds,
                          struct expansion *expansion)
{
    const struct bundle *bundle = &view->roots.launch->bundle;
    const bool has_rule = has_checkout(bundle);
    const struct mount_entry *older = older_modules_rule(bundle);
    struct planner planner = {
        .view = view, .expansion = expansion, .settings = {.view = view, .bounds = bounds}};
    if (!has_rule && older == NULL)
        return planner.views;
    git_user_settings_read(&planner.settings);
    if (!has_rule)
        older_modules_explain(older, &planner.settings, &planner.notices);
    FOR_EACH(entry, bundle->mounts)
        if (entry->kind == PATH_CHECKOUT)
            plan_rule(&planner, entry);
    expand_deep(expansion);
    for (size_t i = 0; has_rule && i < planner.settings.copies.count; i++)
        *PUSH(planner.views) = planner.settings.copies.items[i];

    view->git = (struct git_facts){
        .work_trees = {pool_copy(planner.work_trees.items,
                                 planner.work_trees.count * sizeof(struct git_work_tree)),
                       planner.work_trees.count},
        .notices = {pool_copy(planner.notices.items, planner.notices.count * sizeof(char *)),
                    planner.notices.count},
        .has_settings = has_rule,
        .signs_commits = planner.settings.signs_commits,
        .sparse_index = planner.settings.sparse_index};
    free(planner.work_trees.items);
    free((void *)planner.notices.items);
    git_user_settings_free(&planner.settings);
    return planner.views;
}

void checkouts_mark_served(struct grant *grants, size_t count)
{
    for (const struct grant *view = grants; view < grants + count; view++)
        for (struct grant *grant = grants; view->served != SERVED_NOT && grant < grants + count;
             grant++)
            if (grant->served == SERVED_NOT && kind_is_tree(grant->entry.kind) &&
                kind_info(grant->entry.kind)->backing == BACKING_HOST &&
                (grant->entry.kind != PATH_READ || strcmp(grant->path, view->path) == 0) &&
                path_within(grant->path, view->path))
                grant->served = view->served;
}
