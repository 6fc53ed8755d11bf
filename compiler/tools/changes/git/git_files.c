/*
 * This file holds each changed file against the allowlist of lib/formats/git/names.c, in every
 * directory that git would take for a repository's before or after the apply.
 */
#include "compiler/tools/changes/git/git_files.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <string.h>
#include <strings.h>

#include "compiler/base/text.h"
#include "compiler/tools/changes/host_files.h"
#include "enforcer/lib/formats/changes/content.h"
#include "enforcer/lib/formats/git/index.h"
#include "enforcer/lib/formats/git/names.h"

/* The first match counts, and `*` also matches a slash. */
static const struct {
    const char *pattern;
    enum git_file kind;
} kinds[] = {
    {"objects/info/*alternates*", GIT_FILE_STATE},
    {"objects/pack/*.promisor", GIT_FILE_STATE},
    {"commondir", GIT_FILE_STATE},
    {"gitdir", GIT_FILE_STATE},
    {"worktrees/*", GIT_FILE_STATE},
    {"reftable/*", GIT_FILE_STATE},
    {"rebase-*/*", GIT_FILE_STATE},
    {"sequencer/*", GIT_FILE_STATE},
    {"BISECT_*", GIT_FILE_STATE},
    {"NOTES_MERGE_*", GIT_FILE_STATE},
    {"MERGE_AUTOSTASH", GIT_FILE_STATE},
    {"info/sparse-checkout", GIT_FILE_STATE},
    {"shallow", GIT_FILE_SHALLOW},
    {"FETCH_HEAD", GIT_FILE_FETCHED},
    {"MERGE_HEAD", GIT_FILE_MERGE},
    {"MERGE_MODE", GIT_FILE_MERGE},
    {"MERGE_MSG", GIT_FILE_MERGE},
    {"SQUASH_MSG", GIT_FILE_MERGE},
    {"CHERRY_PICK_HEAD", GIT_FILE_MERGE},
    {"REVERT_HEAD", GIT_FILE_MERGE},
    {"lfs/objects", GIT_FILE_PLAIN},
    {"lfs/objects/*", GIT_FILE_PLAIN},
    {"objects", GIT_FILE_INTERPRETED},
    {"objects/*", GIT_FILE_INTERPRETED},
    {"refs", GIT_FILE_INTERPRETED},
    {"refs/*", GIT_FILE_INTERPRETED},
    {"logs", GIT_FILE_INTERPRETED},
    {"logs/*", GIT_FILE_INTERPRETED},
    {"packed-refs", GIT_FILE_INTERPRETED},
    {"HEAD", GIT_FILE_INTERPRETED},
    {"index", GIT_FILE_INTERPRETED},
    {"sharedindex.*", GIT_FILE_INTERPRETED},
    /* These mean nothing to the host: caches, locks, templates and last messages. */
    {"lfs/*", GIT_FILE_INTERPRETED},
    {"hooks/*.sample", GIT_FILE_INTERPRETED},
    {"info/refs", GIT_FILE_INTERPRETED},
    {"gc.log", GIT_FILE_INTERPRETED},
    {"gc.pid", GIT_FILE_INTERPRETED},
    {"index.lock", GIT_FILE_INTERPRETED},
    {"HEAD.lock", GIT_FILE_INTERPRETED},
    {"packed-refs.lock", GIT_FILE_INTERPRETED},
    {"AUTO_MERGE", GIT_FILE_INTERPRETED},
    {"MERGE_RR", GIT_FILE_INTERPRETED},
    {"ORIG_HEAD", GIT_FILE_INTERPRETED},
    {"REBASE_HEAD", GIT_FILE_INTERPRETED},
    {"COMMIT_EDITMSG", GIT_FILE_INTERPRETED},
    {"TAG_EDITMSG", GIT_FILE_INTERPRETED},
    {"NOTES_EDITMSG", GIT_FILE_INTERPRETED},
};

enum git_file git_file_kind(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (fnmatch(kinds[i].pattern, name, 0) == 0)
            return kinds[i].kind;
    return GIT_FILE_PLAIN;
}

/* `changes` is NULL to see the host as it is. */
static bool exists(const struct changes *changes, const char *directory, const char *name)
{
    FREEING char *const path = format_text("%s/%s", directory, name);
    const struct item *item = changes == NULL ? NULL : changes_find(changes, path);
    struct stat status;
    if (item != NULL)
        return item->change.after.type != TYPE_ABSENT;
    return host_examine(path, &status) < 0 || status.st_mode != 0;
}

/* Git takes such a directory for a bare repository, whatever its name is. */
static bool has_git_layout(const struct changes *changes, const char *directory)
{
    return exists(changes, directory, "HEAD") &&
           (exists(changes, directory, "commondir") ||
            (exists(changes, directory, "objects") && exists(changes, directory, "refs")));
}

/* `git worktree add` may put one inside a bare repository. No apply makes such a `.git` file. */
bool is_linked_worktree(const char *directory)
{
    FREEING char *const path = format_text("%s/.git", directory);
    struct stat status;
    return host_examine(path, &status) == 0 && S_ISREG(status.st_mode);
}

static bool is_named_git(const char *path)
{
    return strcasecmp(last_name(path), ".git") == 0;
}

static const char *check_index(const struct changes *changes, const struct item *item,
                               const char *directory)
{
    FREEING char *const inside = format_text("%s/", directory);
    CLOSING const int parent = host_open_parent(inside);
    CLOSING const int settings = content_open(parent, "config");
    CLOSING const int file = content_open(changes->content, item->change.after.content);
    size_t size = 0;
    FREEING char *const config = settings < 0 ? NULL : read_all(settings, SIZE_MAX - 1, &size);
    FREEING char *const bytes = file < 0 ? NULL : read_all(file, SIZE_MAX - 1, &size);
    return bytes != NULL &&
                   git_index_is_harmless((const uint8_t *)bytes, size, git_hash_size(config))
               ? NULL
               : "the index may list a path outside the work tree";
}

static const char *check_inside(const struct changes *changes, const struct item *item,
                                const char *directory)
{
    if (item->change.after.type == TYPE_DIRECTORY)
        return NULL;
    if (item->change.after.type != TYPE_FILE)
        return "the host's git would write through it";
    const enum git_class class = git_name_of(item->path + strlen(directory) + 1, false).class;
    if (git_class_is_refused(class))
        return git_class_reason(class);
    if (class == GIT_CONFIG)
        return "git's settings can name programs for the host's git to run";
    if (class == GIT_INDEX)
        return check_index(changes, item, directory);
    if (class == GIT_COMMON_DIRECTORY || class == GIT_WORK_TREE_LINK)
        return git_class_reason(GIT_REDIRECTION);
    return git_class_is_checked(class) && class != GIT_HEAD && class != GIT_REF
               ? "it holds commands or options for an unfinished rebase or the like"
               : NULL;
}

/* An object is named by its content, so git never writes one anew. */
static bool replaces_object(const struct item *item, const char *directory)
{
    const struct change *change = &item->change;
    return change->before.type == TYPE_FILE && change->after.type == TYPE_FILE &&
           !same_text(change->before.content, change->after.content) &&
           fnmatch("/objects/[0-9a-f][0-9a-f]/*", item->path + strlen(directory), 0) == 0;
}

static const char *check_layout(const struct changes *changes, const struct item *item)
{
    static const char *const names[] = {"HEAD", "commondir", "objects", "refs"};
    const char *name = last_name(item->path);
    FREEING char *const directory = format_text("%.*s", (int)(name - 1 - item->path), item->path);
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (strcmp(name, names[i]) == 0 && !is_named_git(directory) &&
            !exists(NULL, directory, name) && has_git_layout(changes, directory) &&
            !has_git_layout(NULL, directory))
            return "git would take its directory for a bare repository, and obey the settings "
                   "there";
    return NULL;
}

/* The innermost git directory of the draft that holds the item, in the arena; or NULL. */
static const char *git_directory_above(const struct changes *changes, const struct item *item)
{
    FREEING char *const directory = format_text("%s", item->path);
    while (strcmp(directory, item->root) != 0) {
        *strrchr(directory, '/') = '\0';
        if (is_named_git(directory) || has_git_layout(NULL, directory) ||
            has_git_layout(changes, directory))
            return arena_format(changes->arena, "%s", directory);
        if (is_linked_worktree(directory))
            break;
    }
    return NULL;
}

static bool is_sibling(const struct item *a, const struct item *b)
{
    const size_t length = (size_t)(last_name(a->path) - a->path);
    return last_name(b->path) == b->path + length && strncmp(a->path, b->path, length) == 0;
}

static const char *check_file(const struct changes *changes, const struct item *item,
                              const char *directory)
{
    if (is_named_git(item->path) && item->change.after.type != TYPE_DIRECTORY)
        return "it leads the host's git to another repository";
    const char *reason = directory == NULL ? NULL : check_inside(changes, item, directory);
    return reason != NULL ? reason : check_layout(changes, item);
}

void git_files_check(struct changes *changes)
{
    const struct item *previous = NULL;
    const char *directory = NULL;
    FOR_EACH(item, changes->items) {
        if (item->excluded || item->done || item->refusal != NULL)
            continue;
        if (previous == NULL || !is_sibling(previous, item))
            directory = git_directory_above(changes, item);
        previous = item;
        if (directory != NULL && replaces_object(item, directory))
            item->refusal = "it would put other content in the place of one of the host's objects";
        if (item->change.after.type != TYPE_ABSENT)
            changes_warn(changes, item->root, check_file(changes, item, directory), &item->warning,
                         &item->refusal);
        if (!item->needs_copy || item->refusal != NULL)
            continue;
        if (item->repository != NULL)
            item->refusal = "git cannot bring it over, and a `checkout` rule, `--branch` or an "
                            "excluded ref rules out a copy of its repository's files";
        else
            item->warning = arena_format(
                changes->arena, "%s, so the files of its repository are copied unchecked",
                item->warning != NULL ? item->warning : "git cannot bring it over");
    }
}
