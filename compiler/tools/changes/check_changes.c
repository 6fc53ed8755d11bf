/*
 * This file decides for each change whether the host has it already, can take it, or has changed in
 * a way that conflicts with it.
 */
#include "compiler/tools/changes/check_changes.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "compiler/tools/changes/git/apply_repository.h"
#include "compiler/tools/changes/git/git_files.h"
#include "compiler/tools/changes/git/obeyed_paths.h"
#include "compiler/tools/changes/host_files.h"
#include "compiler/tools/changes/links.h"
#include "enforcer/lib/formats/changes/snapshot.h"

static const char *because(const struct changes *changes, const char *what)
{
    return arena_format(changes->arena, "%s: %s", what, strerror(errno));
}

static const char *check_content(const struct changes *changes, const struct change *change)
{
    if (change->protector != NULL)
        return arena_format(changes->arena, "it breaks %s", change->protector);
    if (change->fault != NULL)
        return arena_format(changes->arena, "the run could not keep it: %s", change->fault);
    if (change->after.type == TYPE_SPECIAL)
        return "it is a special file";
    if (change->after.mode & (S_ISUID | S_ISGID))
        return "it is setuid or setgid";
    return NULL;
}

static bool has_owner_rights_added(const struct state *host, const struct state *state)
{
    return host->type == TYPE_DIRECTORY && state->type == TYPE_DIRECTORY &&
           host->mode == (state->mode | S_IRWXU);
}

/* The states that an apply passes through. They excuse nothing unless one was interrupted. */
static bool is_half_way(const struct change *change, const struct state *host)
{
    const bool was_directory = change->before.type == TYPE_DIRECTORY;
    if (host->type == TYPE_ABSENT)
        return !change->stale && was_directory != (change->after.type == TYPE_DIRECTORY);
    return has_owner_rights_added(host, &change->before) ||
           has_owner_rights_added(host, &change->after);
}

static const char *name_conflict(const struct change *change, const struct state *host)
{
    if (change->stale)
        return "the host changed it during the run";
    if (change->before.type == TYPE_ABSENT)
        return "the host has made it meanwhile";
    if (host->type == TYPE_FILE && (host->content == NULL || change->before.content == NULL))
        return "the host's file could not be read, so it may have changed";
    return host->type == TYPE_ABSENT ? "the host has removed it meanwhile"
                                     : "the host has changed it meanwhile";
}

static const char *check_state(const struct changes *changes, struct item *item)
{
    const struct change *change = &item->change;
    if (host_examine(item->path, &item->seen) < 0)
        return because(changes, "the host's copy cannot be examined");
    struct state host = {0};
    if (item->seen.st_mode != 0)
        host = state_of(item->seen.st_mode, (uint64_t)item->seen.st_size);
    CLOSING const int parent = host.type == TYPE_ABSENT ? -1 : host_open_parent(item->path);
    FREEING char *const content = state_content(parent, last_name(item->path), host.type);
    host.content = content;

    item->done = state_equal(&host, &change->after);
    if (item->done || (!change->stale && state_equal(&host, &change->before)) ||
        (changes->interrupted && (item->follows_init || is_half_way(change, &host))))
        return NULL;
    if (item->yields_to_host)
        item->left_out = name_conflict(change, &host);
    /* The host's choice of a directory's mode stands too. */
    item->excluded = item->yields_to_host || !is_change(item);
    return item->excluded ? NULL : name_conflict(change, &host);
}

static bool is_mine(const struct stat *status)
{
    return geteuid() == 0 || status->st_uid == geteuid();
}

/* What would stop the apply half-way is better found now. */
static const char *check_parent(const struct changes *changes, const struct item *item)
{
    if (S_ISDIR(item->seen.st_mode) && item->change.after.type == TYPE_DIRECTORY)
        return is_mine(&item->seen) ? NULL : "the host's directory belongs to another user";
    FREEING char *const path =
        format_text("%.*s", (int)(last_name(item->path) - 1 - item->path), item->path);
    const struct item *above = changes_find(changes, path);
    if (above != NULL && above->change.after.type != TYPE_DIRECTORY && item->seen.st_mode == 0)
        return "its directory is removed by the same changes";
    if (above != NULL && (!S_ISDIR(above->seen.st_mode) || is_mine(&above->seen)))
        return NULL; /* the apply makes it, or makes it writable */
    CLOSING const int parent = host_open_parent(item->path);
    if (parent < 0)
        return "the host has removed or replaced its directory";
    if (faccessat(parent, ".", W_OK | X_OK, AT_EACCESS) < 0)
        return because(changes, "its directory cannot be written to");
    return NULL;
}

static const char *check_item(const struct changes *changes, struct item *item)
{
    const char *content = check_content(changes, &item->change);
    const char *state = check_state(changes, item);
    if (content != NULL || state != NULL)
        return content != NULL ? content : state;
    return item->done || item->excluded ? NULL : check_parent(changes, item);
}

/* A directory can go only if all that the host has in it goes too. */
static const char *check_emptied(const struct changes *changes, const struct item *item)
{
    CLOSING const int parent = host_open_parent(item->path);
    DIR *listing = listing_open(parent, last_name(item->path));
    if (listing == NULL)
        return because(changes, "the host's directory cannot be read");
    const char *refusal = NULL;
    for (const char *name; refusal == NULL && (name = listing_next(listing)) != NULL;) {
        FREEING char *const path = format_text("%s/%s", item->path, name);
        const struct item *inner = changes_find(changes, path);
        if (inner == NULL || inner->change.after.type != TYPE_ABSENT)
            refusal = arena_format(changes->arena, "the host's %s would still be in it", name);
    }
    closedir(listing);
    return refusal;
}

/* The deleted directories around an excluded path stay, as the host has them. */
static void keep_parents(const struct changes *changes, const struct item *excluded)
{
    FREEING char *const path = format_text("%s", excluded->path);
    for (char *slash; (slash = strrchr(path, '/')) != path;) {
        *slash = '\0';
        struct item *above = changes_find(changes, path);
        if (above != NULL && above->change.after.type == TYPE_ABSENT) {
            above->change.after = above->change.before;
            above->change.protector = NULL;
        }
    }
}

static void check_root(const struct changes *changes, const char *root)
{
    FREEING char *const inside = format_text("%s/", root);
    CLOSING const int directory = host_open_parent(inside);
    const char *refusal = directory >= 0 ? NULL : because(changes, "its draft cannot be reached");
    FOR_EACH(item, changes->items)
        if (item->root == root && !item->excluded)
            item->refusal = refusal;
}

size_t changes_check(struct changes *changes)
{
    size_t refusals = repositories_check(changes);
    FOR_EACH(item, changes->items)
        if (item->excluded)
            keep_parents(changes, item);
    FOR_EACH(root, changes->roots)
        check_root(changes, *root);
    FOR_EACH(item, changes->items) {
        if (item->excluded || item->refusal != NULL)
            continue;
        item->refusal = check_item(changes, item);
        if (item->refusal == NULL && !item->excluded && S_ISDIR(item->seen.st_mode) &&
            item->change.after.type != TYPE_DIRECTORY)
            item->refusal = check_emptied(changes, item);
    }
    links_check(changes);
    git_files_check(changes);
    obeyed_paths_check(changes);
    FOR_EACH(item, changes->items)
        refusals += item->refusal != NULL;
    return refusals;
}
