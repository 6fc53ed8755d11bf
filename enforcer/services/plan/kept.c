/*
 * This file finds where each kept path lies, inside and in the state folder, and rewrites the steps
 * that concern it. The planner calls it with the caller's right to read files, and `ambit` with its
 * user's.
 */
#include "enforcer/services/plan/kept.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/match/places.h"
#include "enforcer/services/plan/backing.h"
#include "enforcer/services/plan/pool.h"

#define POLICY_SUFFIX ".ambit"
#define WORKSPACE "workspace"

static char *name_of_policy(const struct policy *policy)
{
    const char *file = "";
    FOR_EACH(origin, policy->origins)
        if (origin->used_by == ORIGIN_BASELINE && *policy_text(policy, origin->file) != '\0')
            file = policy_text(policy, origin->file);
    char *name = pool_text(strrchr(file, '/') != NULL ? strrchr(file, '/') + 1 : file);
    char *suffix = strrchr(name, '.');
    if (suffix != NULL && strcmp(suffix, POLICY_SUFFIX) == 0)
        *suffix = '\0';
    return name;
}

/* Without a `$workspace`, every parameter counts, so that two jobs never share by accident. */
struct state_key kept_key(const struct roots *roots)
{
    const struct policy *policy = &roots->launch->bundle.policy;
    struct state_key key = {.policy = name_of_policy(policy)};
    for (size_t i = 0; i < policy->params.count; i++) {
        const char *name = policy_text(policy, policy->params.items[i].name);
        const bool is_workspace = strcmp(name, WORKSPACE) == 0;
        if (is_workspace)
            key.params.count = 0;
        *PUSH(key.params) = (struct state_param){name, roots->params[i].path};
        if (is_workspace)
            break;
    }
    return key;
}

/* The outermost `keep` on a path or above it, by spelling. The home directory does not count. */
static const char *outermost_keep(const struct bundle *bundle, const char *path)
{
    const char *outermost = path;
    FOR_EACH(entry, bundle->mounts) {
        const char *other = policy_text(&bundle->policy, entry->path);
        if (entry->kind == PATH_KEEP && strcmp(other, "~") != 0 && path_within(outermost, other))
            outermost = other;
    }
    return outermost;
}

/*
 * The host's links count only on the way to a kept path. What the host has at that path, such as a
 * link to a folder of settings, changes nothing.
 */
static struct resolved_path place_of(const struct roots *roots, const char *path)
{
    const char *outermost = outermost_keep(&roots->launch->bundle, path);
    const char *slash = strrchr(outermost, '/');
    const int length = slash == NULL ? (int)strlen(outermost) : (int)(slash - outermost);
    FREEING char *const start = format_text("%.*s", length == 0 ? 1 : length, outermost);
    struct resolved_path resolved = path_is_images(&roots->launch->bundle.policy, path)
                                        ? walk(&roots->image, start + 1)
                                        : roots_walk(roots, start);
    if (path[length] != '\0')
        resolved.path = pool_join(resolved.path, path + length + 1, strlen(path + length + 1));
    resolved.error = 0;
    resolved.dangling = false;
    return resolved;
}

static const struct mount_entry *keep_at(const struct bundle *bundle, const char *path)
{
    FOR_EACH(entry, bundle->mounts)
        if (entry->kind == PATH_KEEP &&
            strcmp(policy_text(&bundle->policy, entry->path), path) == 0)
            return entry;
    return NULL;
}

/* The mode matters only in a tree of the host's, where a mount needs a directory to lie on. */
bool kept_expand(struct expansion *expansion, const struct mount_entry *entry)
{
    const struct bundle *bundle = &expansion->roots->launch->bundle;
    const char *path = policy_text(&bundle->policy, entry->path);
    const struct mount_entry *keep =
        entry->kind == PATH_KEEP || kind_is_code(entry->kind) ? keep_at(bundle, path) : NULL;
    if (keep == NULL)
        return false;
    struct resolved_path resolved = place_of(expansion->roots, path);
    struct stat status;
    if (keep->flags & RULE_FILE)
        resolved.mode = S_IFREG;
    else
        resolved.mode = lstat(resolved.path, &status) == 0 && S_ISDIR(status.st_mode) ? S_IFDIR : 0;
    *PUSH(expansion->candidates) = (struct candidate){*entry, resolved};
    return true;
}

static void add_if_exposed(const struct view *view, const char *path, struct expansion *into)
{
    const struct resolved_path folder = roots_walk_argument(&view->roots, path);
    const struct path_verdict verdict = match_path(&view->grants, folder.path);
    if (folder.error != 0 || !verdict.readable || !shows_host(&verdict))
        return;
    if (!view->roots.launch->in_place)
        *PUSH(into->candidates) = (struct candidate){{.kind = PATH_HIDE}, folder};
    else if (eaccess(folder.path, X_OK) == 0)
        notice("`isolation in-place` cannot hide the state folder %s, which lies in %s; grant only "
               "the paths beside it",
               folder.path, verdict.tree->path);
}

struct expansion kept_exposed_folders(const struct view *view)
{
    const struct launch *launch = view->roots.launch;
    struct expansion folders = {.roots = &view->roots};
    FREEING char *const usual = format_text("%s/" STATE_FOLDER, launch->home);
    add_if_exposed(view, usual, &folders);
    FREEING char *const own = state_folder_path(launch);
    if (strcmp(own, usual) != 0)
        add_if_exposed(view, own, &folders);
    return folders;
}

struct rewriter {
    const struct view *view;
    const struct launch *launch;
    const char *entry; /* its real path on the host */
    LIST(struct kept_item) items;
};

static bool is_keep(const struct grant *tree)
{
    return tree != NULL && tree->entry.kind == PATH_KEEP;
}

static bool is_file(const struct grant *tree)
{
    return is_keep(tree) && (tree->entry.flags & RULE_FILE);
}

static bool is_mounted(const struct grant *tree)
{
    return is_keep(tree) && !is_file(tree) && tree->entry.size == 0;
}

/* Files are stored by the rule's spelling, so they outlast a move of the home directory. */
static struct kept_item item_in(const struct rewriter *self, const struct grant *keep,
                                const char *path, mode_t type)
{
    const char *written = policy_text(&self->launch->bundle.policy, keep->entry.path);
    const char *root = written[0] == '~' ? "home" : written[0] == '$' ? "param-" : "root/";
    FREEING char *const stored =
        format_text(STATE_FILES "/%s%s%s", root, written + 1, path + strlen(keep->path));
    return (struct kept_item){
        .origin = keep->entry.origin, .type = type, .path = path, .stored = pool_text(stored)};
}

static void add_copy(struct rewriter *self, const struct grant *keep, const struct grant *tmpfs)
{
    const struct launch *launch = self->launch;
    if (launch->caller.uid != 0 && launch->caller.uid != launch->workload.uid)
        fail_rule(&launch->bundle.policy, keep->entry.origin,
                  "through sudo, Ambit cannot copy the files of another --user; keep a directory "
                  "with no `size`");
    struct kept_item item = item_in(self, keep, keep->path, is_file(keep) ? S_IFREG : S_IFDIR);
    item.tmpfs = tmpfs->path;
    item.size = keep->entry.size != 0 ? keep->entry.size : tmpfs->entry.size;
    *PUSH(self->items) = item;
}

/* A file has no mount of its own, so it can have no rights that its directory lacks. */
static void add_file(struct rewriter *self, const struct path_verdict *here)
{
    const struct policy *policy = &self->launch->bundle.policy;
    const struct grant *keep = here->tree;
    const struct path_verdict above = match_path(&self->view->grants, parent_of(keep->path));
    if (backing_of(&above) != BACKING_SCRATCH || is_file(above.tree))
        fail_rule(policy, keep->entry.origin,
                  "a kept file must lie in scratch space, and %s does not; keep its directory, or "
                  "add `directory` if it is one",
                  keep->path);
    if (here->mappable != above.mappable)
        fail_rule(policy, keep->entry.origin,
                  "a kept file can be run or loaded only as its whole directory can; keep that");
    if (!is_keep(above.tree))
        add_copy(self, keep, above.tree);
    else if (keep->entry.size != 0)
        fail_rule(policy, keep->entry.origin, "%s is kept whole, so only that can have a `size`",
                  above.tree->path);
}

/* The files in the state folder are the caller's, whoever the workload is. */
static void mount_from_state(struct rewriter *self, const struct grant *keep, struct step *step)
{
    const struct launch *launch = self->launch;
    const struct kept_item item = item_in(self, keep, keep->path, S_IFDIR);
    *PUSH(self->items) = item;
    step->kind = STEP_KEEP;
    step->mode = S_IFDIR;
    step->text = pool_join(self->entry, item.stored, strlen(item.stored));
    if (launch->caller.uid != launch->workload.uid) {
        step->mapped = true;
        step->owner = launch->caller.uid;
        step->group = launch->caller.gid;
    }
}

/* The core makes nothing on the host, so the keeper makes the mount points in a kept directory. */
static bool stays_a_node(struct rewriter *self, const struct step *step)
{
    const struct grant *here = match_path(&self->view->grants, step->path).tree;
    const struct grant *above = match_path(&self->view->grants, parent_of(step->path)).tree;
    if (is_file(here))
        return false;
    if (!is_mounted(above))
        return true;
    struct kept_item item = item_in(self, above, step->path, step->mode & S_IFMT);
    item.target = S_ISLNK(step->mode) ? step->text : NULL;
    *PUSH(self->items) = item;
    return false;
}

/* Returns whether the core still has to carry the step out. */
static bool rewrite_step(struct rewriter *self, struct step *step)
{
    if (step->kind == STEP_NODE)
        return stays_a_node(self, step);
    const struct path_verdict here = match_path(&self->view->grants, step->path);
    if (step->kind != STEP_TMPFS || !is_keep(here.tree) || strcmp(here.tree->path, step->path) != 0)
        return true;
    if (!here.writable)
        fail_rule(&self->launch->bundle.policy, here.tree->entry.origin,
                  "%s is protected, so nothing could ever be kept there; narrow the `protect`",
                  step->path);
    if (is_file(here.tree))
        add_file(self, &here);
    else if (is_mounted(here.tree))
        mount_from_state(self, here.tree, step);
    else
        add_copy(self, here.tree, here.tree);
    return !is_file(here.tree);
}

/* The core would refuse a folder that a workload's link has chosen, and could not say why. */
static const char *path_of_entry(const struct view *view)
{
    FREEING char *const named = state_folder_path(view->roots.launch);
    const struct resolved_path folder = roots_walk_argument(&view->roots, named);
    for (const struct followed_link *link = folder.links; link != NULL; link = link->earlier) {
        const struct grant *tree = match_path(&view->grants, link->path).tree;
        if (tree != NULL && tree->personal && !kind_is_scratch(tree->entry.kind) &&
            !path_within(folder.path, tree->path))
            fail("the symlink %s, which a workload could have made, leads to the state folder; "
                 "give --state the real path, %s",
                 link->path, folder.path);
    }
    const struct state_key key = kept_key(&view->roots);
    FREEING char *const id = state_entry_id(&key);
    FREEING char *const path = format_text("%s/" STATE_ENTRIES "/%s", folder.path, id);
    free(key.params.items);
    return pool_text(path);
}

kept_items kept_rewrite(const struct view *view, const struct view *inside, struct layout *layout)
{
    if (!bundle_has_mount(&view->roots.launch->bundle, PATH_KEEP, 0))
        return (kept_items){0};
    struct rewriter self = {inside, view->roots.launch, path_of_entry(view), {0}};
    struct step *steps = pool_alloc(layout->steps.count * sizeof(*steps));
    size_t count = 0;
    FOR_EACH(step, layout->steps) {
        steps[count] = *step;
        count += rewrite_step(&self, &steps[count]);
    }
    layout->steps = (step_table){steps, count};
    const kept_items items = {
        pool_copy(self.items.items, self.items.count * sizeof(struct kept_item)), self.items.count};
    free(self.items.items);
    return items;
}
