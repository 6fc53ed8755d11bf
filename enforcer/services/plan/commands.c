/*
 * This file resolves the names in `run`, `deny run` and `guard` rules to files. The planner calls
 * it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/commands.h"

#include <dirent.h>
#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <sys/stat.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/services/plan/host_command.h"
#include "enforcer/services/plan/pool.h"

static void resolve_search(struct view *view)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    struct resolved_path *directories = pool_alloc(policy->search.count * sizeof(*directories));
    view->search.items = directories;
    FOR_EACH(directory, policy->search)
        directories[view->search.count++] =
            roots_walk_rule(&view->roots, policy_text(policy, directory->path));
}

/* What a small directory of the search path holds. */
struct listing {
    bool is_whole;
    word_list names;
};

/*
 * A directory such as /usr/local/bin comes first and has hardly any of the commands. If the policy
 * names many, one listing is quicker than a look for each. The result is in the pool.
 */
static struct listing list_if_small(const struct resolved_path *directory)
{
    enum {
        LARGEST_SIZE = 4096,
        MOST_NAMES = 64
    };
    struct stat status;
    DIR *stream = directory->error == 0 && stat(directory->path, &status) == 0 &&
                          status.st_size <= LARGEST_SIZE
                      ? opendir(directory->path)
                      : NULL;
    if (stream == NULL)
        return (struct listing){0};
    word_list names = {pool_alloc(MOST_NAMES * sizeof(char *)), 0};
    const struct dirent *entry = NULL;
    while ((errno = 0, entry = readdir(stream)) != NULL && names.count < MOST_NAMES)
        names.items[names.count++] = pool_text(entry->d_name);
    const bool is_whole = entry == NULL && errno == 0;
    closedir(stream);
    return (struct listing){is_whole, names};
}

/* One for each directory of the search path. */
static const struct listing *list_search(const struct view *view)
{
    enum {
        MANY_COMMANDS = 32
    };
    const struct bundle *bundle = &view->roots.launch->bundle;
    size_t commands = 0;
    FOR_EACH(entry, bundle->mounts)
        commands += is_command_name(policy_text(&bundle->policy, entry->path));
    struct listing *listings = pool_alloc(view->search.count * sizeof(*listings));
    for (size_t i = 0; i < view->search.count && commands >= MANY_COMMANDS; i++)
        listings[i] = list_if_small(&view->search.items[i]);
    return listings;
}

/* A file system may ignore the case of letters. */
static bool may_hold(const struct listing *listing, const char *name)
{
    for (size_t i = 0; listing->is_whole && i < listing->names.count; i++)
        if (strcasecmp(listing->names.items[i], name) == 0)
            return true;
    return !listing->is_whole;
}

/* Names the nearest miss, since a file of that name may well be there. */
static _Noreturn void refuse_name(const struct view *view, const struct bounds *bounds,
                                  const struct mount_entry *entry)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    const char *name = policy_text(policy, entry->path);
    FOR_EACH(directory, view->search) {
        const struct resolved_path resolved = walk(directory, name);
        if (is_program(&resolved))
            fail_rule(policy, entry->origin,
                      "the symlink %s leads outside its parameter or writable tree; name its "
                      "target, %s, in the rule",
                      bounds_escape(bounds, &resolved)->path, resolved.path);
        if (S_ISREG(resolved.mode))
            fail_rule(policy, entry->origin, "%s is not executable; make it so with chmod +x",
                      resolved.path);
    }
    if (roots_image(&view->roots) != NULL)
        fail_rule(policy, entry->origin,
                  "the image has no %s on the policy's search path; choose an image that has it, "
                  "name its directory with `path`, or add `optional`",
                  name);
    const char *directory = host_command_directory(&view->roots, name);
    if (directory != NULL)
        fail_rule(policy, entry->origin,
                  "%s is not found on the policy's search path, but your PATH has it in %s; name "
                  "that directory with `path`",
                  name, directory);
    fail_rule(policy, entry->origin,
              "%s is not found on the policy's search path; install it, name its directory with "
              "`path`, or add `optional`",
              name);
}

/*
 * The first program of that name. A link that leaves a parameter or a writable tree, such as a
 * virtual environment's `python3`, is passed over: it works if its target is what is found next.
 */
static void grant_name(const struct view *view, const struct bounds *bounds,
                       const struct listing *listings, struct expansion *expansion,
                       const struct mount_entry *entry)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    const char *name = policy_text(policy, entry->path);
    FOR_EACH(directory, view->search) {
        if (!may_hold(&listings[directory - view->search.items], name))
            continue;
        const struct resolved_path resolved = walk(directory, name);
        if (is_program(&resolved) && bounds_escape(bounds, &resolved) == NULL) {
            *PUSH(expansion->candidates) = (struct candidate){*entry, resolved};
            return;
        }
    }
    if (!(entry->flags & RULE_OPTIONAL))
        refuse_name(view, bounds, entry);
}

/* A denial covers every file of that name, and the places where one may be installed later. */
static void deny_name(const struct view *view, struct expansion *expansion,
                      const struct mount_entry *entry)
{
    const char *name = policy_text(&view->roots.launch->bundle.policy, entry->path);
    FOR_EACH(directory, view->search)
        if (S_ISDIR(directory->mode))
            expand_walked(expansion, entry, directory, name);
}

typedef LIST(struct linked_denial) denial_list;

/*
 * A mount covers one name of a file. Packages put its other names beside it, as with perl5.36.0.
 * Init refuses to start it under a name that lies elsewhere.
 */
static void deny_hard_links(struct expansion *expansion, struct candidate denied,
                            denial_list *linked)
{
    struct stat status;
    if (!S_ISREG(denied.resolved.mode) || stat(denied.resolved.path, &status) < 0 ||
        status.st_nlink < 2)
        return;
    *PUSH(*linked) = (struct linked_denial){denied.resolved.path, status};
    const struct resolved_path directory = walk(NULL, parent_of(denied.resolved.path));
    DIR *stream = opendir(directory.path);
    while (stream != NULL) {
        errno = 0;
        const struct dirent *entry = readdir(stream);
        if (entry == NULL)
            break;
        if (entry->d_ino == status.st_ino)
            *PUSH(expansion->candidates) =
                (struct candidate){denied.entry, walk(&directory, entry->d_name)};
    }
    if (stream == NULL || errno != 0)
        fail_rule(&expansion->roots->launch->bundle.policy, denied.entry.origin,
                  "cannot search %s for the file's other names: %m; the launcher must be able to "
                  "list it",
                  directory.path);
    closedir(stream);
}

static struct guarded guarded_at(const struct guard *guard, const char *path)
{
    struct guarded guarded = {.guard = guard, .path = path};
    if (stat(path, &guarded.on_host) < 0)
        guarded.on_host = (struct stat){0};
    return guarded;
}

static void resolve_guards(struct view *view)
{
    const struct policy *policy = &view->roots.launch->bundle.policy;
    struct guarded *guarded =
        pool_alloc(policy->guards.count * (view->search.count + 2) * sizeof(*guarded));
    view->guarded.items = guarded;
    FOR_EACH(guard, policy->guards) {
        const char *command = policy_text(policy, guard->command);
        if (!is_command_name(command) && view->roots.moves.count > 0) /* it may be another file */
            guarded[view->guarded.count++] =
                guarded_at(guard, roots_walk_inside(&view->roots, command).path);
        if (!is_command_name(command))
            guarded[view->guarded.count++] =
                guarded_at(guard, roots_walk(&view->roots, command).path);
        else
            FOR_EACH(directory, view->search)
                guarded[view->guarded.count++] =
                    guarded_at(guard, roots_follow_inside(&view->roots, directory, command).path);
    }
}

static bool is_within(const struct expansion *expansion, const char *path, enum path_kind kind)
{
    FOR_EACH(grant, expansion->candidates)
        if (grant->entry.kind == kind && path_within(path, grant->resolved.path))
            return true;
    return false;
}

/*
 * Some systems keep the dynamic loader apart from the libraries, as directly in /lib, where a
 * `load` rule for its directory would let it start other programs. So a policy that loads any
 * library may load that one file too, provided that it can read it and cannot change it.
 */
static void load_loaders(const struct bounds *bounds, struct expansion *expansion)
{
    struct mount_entry load = {0};
    FOR_EACH(entry, expansion->roots->launch->bundle.mounts)
        if (entry->kind == PATH_LOAD && !(load.flags & RULE_OPTIONAL))
            load = *entry; /* reviews cite it, and one that may be missing misleads them least */
    const size_t count = expansion->candidates.count;
    for (size_t i = 0; i < count && load.kind == PATH_LOAD; i++) {
        const struct resolved_path resolved = expansion->candidates.items[i].resolved;
        if (expansion->candidates.items[i].entry.kind == MOUNT_LOADER && S_ISREG(resolved.mode) &&
            !is_within(expansion, resolved.path, PATH_LOAD) &&
            !bounds_hold(bounds, resolved.path) && bounds_escape(bounds, &resolved) == NULL &&
            is_within(expansion, resolved.path, PATH_READ) &&
            !is_within(expansion, resolved.path, PATH_SCRATCH))
            *PUSH(expansion->candidates) = (struct candidate){load, resolved};
    }
}

void commands_look_up(struct view *view, const struct bounds *bounds, struct expansion *expansion)
{
    const struct bundle *bundle = &view->roots.launch->bundle;
    resolve_search(view);
    resolve_guards(view);
    load_loaders(bounds, expansion);
    const struct listing *listings = list_search(view);
    FOR_EACH(entry, bundle->mounts) {
        if (!is_command_name(policy_text(&bundle->policy, entry->path)))
            continue;
        if (entry->kind == PATH_RUN)
            grant_name(view, bounds, listings, expansion, entry);
        else
            deny_name(view, expansion, entry);
    }
    const size_t count = expansion->candidates.count;
    denial_list linked = {0};
    for (size_t i = 0; i < count; i++)
        if (expansion->candidates.items[i].entry.kind == PATH_DENY_RUN)
            deny_hard_links(expansion, expansion->candidates.items[i], &linked);
    view->linked_denials.items = pool_copy(linked.items, linked.count * sizeof(*linked.items));
    view->linked_denials.count = linked.count;
    free(linked.items);
}
