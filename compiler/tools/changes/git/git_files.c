/*
 * This file lists the names in a git directory that are known to hold only data. Any other name is
 * refused, in every directory that git would take for a repository's after the apply.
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

/* The first match counts, and `*` also matches a slash. */
static const struct {
    const char *pattern;
    enum git_file kind;
} kinds[] = {
    {"objects/info/*alternates*", GIT_FILE_UNKNOWN},
    {"objects/*", GIT_FILE_OBJECTS},
    {"refs/*.lock", GIT_FILE_DISPOSABLE},
    {"refs/*", GIT_FILE_REFS},
    {"logs/*", GIT_FILE_REFS},
    {"reftable/*", GIT_FILE_REFS},
    {"packed-refs", GIT_FILE_REFS},
    {"HEAD", GIT_FILE_REFS},
    {"index", GIT_FILE_INDEX},
    {"sharedindex.*", GIT_FILE_INDEX},
    {"shallow", GIT_FILE_SHALLOW},
    {"config", GIT_FILE_SETTINGS},
    {"config.worktree", GIT_FILE_SETTINGS},
    {"info/exclude", GIT_FILE_SETTINGS},
    {"info/sparse-checkout", GIT_FILE_SETTINGS},
    {"MERGE_HEAD", GIT_FILE_MERGE},
    {"MERGE_MODE", GIT_FILE_MERGE},
    {"MERGE_MSG", GIT_FILE_MERGE},
    {"SQUASH_MSG", GIT_FILE_MERGE},
    {"CHERRY_PICK_HEAD", GIT_FILE_MERGE},
    {"REVERT_HEAD", GIT_FILE_MERGE},
    {"lfs", GIT_FILE_LFS},
    {"lfs/objects", GIT_FILE_LFS},
    {"lfs/objects/*", GIT_FILE_LFS},
    {"lfs/*", GIT_FILE_DISPOSABLE},
    {"hooks/*.sample", GIT_FILE_DISPOSABLE},
    {"rr-cache/*", GIT_FILE_DISPOSABLE},
    {"info/refs", GIT_FILE_DISPOSABLE},
    {"description", GIT_FILE_DISPOSABLE},
    {"gc.log", GIT_FILE_DISPOSABLE},
    {"gc.pid", GIT_FILE_DISPOSABLE},
    {"index.lock", GIT_FILE_DISPOSABLE},
    {"HEAD.lock", GIT_FILE_DISPOSABLE},
    {"packed-refs.lock", GIT_FILE_DISPOSABLE},
    {"AUTO_MERGE", GIT_FILE_DISPOSABLE},
    {"MERGE_RR", GIT_FILE_DISPOSABLE},
    {"ORIG_HEAD", GIT_FILE_DISPOSABLE},
    {"FETCH_HEAD", GIT_FILE_DISPOSABLE},
    {"REBASE_HEAD", GIT_FILE_DISPOSABLE},
    {"COMMIT_EDITMSG", GIT_FILE_DISPOSABLE},
    {"TAG_EDITMSG", GIT_FILE_DISPOSABLE},
    {"NOTES_EDITMSG", GIT_FILE_DISPOSABLE},
};

enum git_file git_file_kind(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(kinds); i++)
        if (fnmatch(kinds[i].pattern, name, 0) == 0)
            return kinds[i].kind;
    return GIT_FILE_UNKNOWN;
}

const char *git_file_refusal(const struct item *item, const char *name)
{
    const enum file_type type = item->change.after.type;
    if (type == TYPE_SYMLINK || type == TYPE_SPECIAL)
        return "git would write through it";
    if (git_file_kind(name) != GIT_FILE_UNKNOWN || type == TYPE_DIRECTORY ||
        (type == TYPE_ABSENT && item->change.before.type == TYPE_DIRECTORY))
        return NULL;
    if (has_prefix(name, "hooks"))
        return "the host's git runs its hooks";
    if (has_prefix(name, "rebase-") || has_prefix(name, "sequencer"))
        return "an unfinished rebase or series lists commands for the host's git";
    return "it could make the host's git run a program, or use another repository";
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

/* A change in a git directory that is applied file by file, as all of them are in format 1. */
static const char *check_inside(const struct changes *changes, const struct item *item,
                                const char *directory)
{
    const char *name = item->path + strlen(directory) + 1;
    if (has_prefix(name, "worktrees/") && strchr(name + strlen("worktrees/"), '/') != NULL)
        name = strchr(name + strlen("worktrees/"), '/') + 1;
    const enum git_file kind = git_file_kind(name);
    if (kind == GIT_FILE_SETTINGS && has_prefix(name, "config"))
        return "git's settings name programs to run";
    if (kind == GIT_FILE_INDEX && item->change.after.type == TYPE_FILE)
        return check_index(changes, item, directory);
    return git_file_refusal(item, name);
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
        if (is_named_git(directory) || has_git_layout(NULL, directory))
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

void git_files_check(struct changes *changes)
{
    const struct item *previous = NULL;
    const char *directory = NULL;
    FOR_EACH(item, changes->items) {
        const enum file_type type = item->change.after.type;
        if (item->excluded || item->done || item->refusal != NULL || type == TYPE_ABSENT)
            continue;
        if (previous == NULL || !is_sibling(previous, item))
            directory = git_directory_above(changes, item);
        previous = item;
        if (is_named_git(item->path) && type != TYPE_DIRECTORY)
            item->refusal = "it leads the host's git to another repository";
        else if (directory != NULL)
            item->refusal = check_inside(changes, item, directory);
        if (item->refusal == NULL)
            item->refusal = check_layout(changes, item);
    }
}
