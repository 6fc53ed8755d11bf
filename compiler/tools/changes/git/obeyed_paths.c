/*
 * This file finds the host's repositories above the changed files, and asks git for their settings.
 * A nested repository counts as much as the outermost, since `git status` looks into submodules.
 */
#include "compiler/tools/changes/git/obeyed_paths.h"

#include <fcntl.h>
#include <fnmatch.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "compiler/tools/changes/git/git_command.h"
#include "compiler/tools/changes/git/text_map.h"
#include "compiler/tools/changes/host_files.h"
#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/changes/snapshot.h"
#include "enforcer/lib/formats/changes/state.h"

enum {
    LINKS_MAX = 40 /* as in the kernel */
};

static void warn_of(struct changes *changes, const char *path, bool with_content, const char *cause)
{
    FOR_EACH(item, changes->items) {
        const enum file_type type = item->change.after.type;
        if (!item->excluded && !item->done && item->refusal == NULL && type != TYPE_ABSENT &&
            type != TYPE_DIRECTORY &&
            (with_content ? path_within(item->path, path) : strcmp(item->path, path) == 0))
            changes_warn(
                changes, item->root,
                arena_format(changes->arena, "the host's git obeys it, because of %s", cause),
                &item->warning, &item->refusal);
    }
}

/* Follows `path` from the directory `start`. A step on the way counts as much as its end. */
static void warn_along_path(struct changes *changes, const char *start, const char *path,
                            const char *cause)
{
    char *rest = arena_format(changes->arena, "%s/%s", path[0] == '/' ? "" : start, path);
    const char *at = "";
    int links = 0;
    for (const char *name; links < LINKS_MAX && (name = strsep(&rest, "/")) != NULL;) {
        if (strcmp(name, "..") == 0 && *at != '\0')
            at = arena_copy(changes->arena, at, (size_t)(last_name(at) - 1 - at));
        if (strlen(name) <= 2 && strspn(name, ".") == strlen(name))
            continue;
        const char *next = arena_format(changes->arena, "%s/%s", at, name);
        FREEING char *const target = state_content(AT_FDCWD, next, TYPE_SYMLINK);
        warn_of(changes, next, false, cause);
        if (target == NULL) {
            at = next;
            continue;
        }
        links++;
        at = target[0] == '/' ? "" : at;
        rest = arena_format(changes->arena, "%s/%s", target, rest == NULL ? "" : rest);
    }
    if (*at != '\0')
        warn_of(changes, at, true, cause);
}

static void warn_of_hooks(struct changes *changes, const char *start, const char *path,
                          const char *cause)
{
    const char *hooks = arena_format(changes->arena, "%s/%s/", path[0] == '/' ? "" : start, path);
    warn_along_path(changes, start, path, cause);
    DIR *listing = listing_open(AT_FDCWD, hooks);
    if (listing == NULL)
        return;
    for (const char *name; (name = listing_next(listing)) != NULL;)
        if (!has_suffix(name, ".sample"))
            warn_along_path(changes, hooks, name, cause);
    closedir(listing);
}

/* Git prints each setting as its origin, a NUL, its key, a newline, its value and a NUL. */
static void warn_of_settings(struct changes *changes, const char *tree, const char *directory)
{
    struct git git = {.arena = changes->arena};
    git_act_for(&git, directory);
    const struct git_output output = git_run(
        &git, &(struct git_call){.directory = directory,
                                 .words = GIT_WORDS("config", "--list", "-z", "--show-origin")});
    if (output.text == NULL)
        notice("the hooks and includes that %s names are not checked: %s", directory, git.error);
    char *cursor = output.text;
    for (char *origin; (origin = take_field(&cursor, output.end, '\0')) != NULL;) {
        char *value = take_field(&cursor, output.end, '\0');
        const char *key = strsep(&value, "\n");
        if (value == NULL || *value == '\0' || !has_prefix(origin, "file:/"))
            continue;
        if (has_prefix(value, "~/") && git.home != NULL)
            value = arena_format(changes->arena, "%s%s", git.home, value + 1);
        *strrchr(origin, '/') = '\0';
        if (strcmp(key, "core.hookspath") == 0)
            warn_of_hooks(changes, tree, value, key);
        else if (fnmatch("include*.path", key, 0) == 0)
            warn_along_path(changes, origin + strlen("file:"), value, key);
    }
}

static void check_work_tree(struct changes *changes, const char *tree)
{
    const char *directory = arena_format(changes->arena, "%s/.git", tree);
    if (access(directory, F_OK) < 0)
        return;
    warn_of_hooks(changes, directory, "hooks", "its hooks");
    FREEING char *const config =
        read_text_at(AT_FDCWD, arena_format(changes->arena, "%s/config", directory));
    const bool is_elsewhere = access(arena_format(changes->arena, "%s/", directory), F_OK) < 0;
    if (is_elsewhere || (config != NULL && (strcasestr(config, "include") != NULL ||
                                            strcasestr(config, "hookspath") != NULL ||
                                            strcasestr(config, "worktreeconfig") != NULL)))
        warn_of_settings(changes, tree, directory);
}

void obeyed_paths_check(struct changes *changes)
{
    const char *previous = NULL;
    FOR_EACH(item, changes->items) {
        if (item->excluded || item->done)
            continue;
        /* The items are sorted, so the directories above the previous one have had their turn. */
        for (const char *slash = item->path; slash != NULL; slash = strchr(slash + 1, '/')) {
            const size_t length = (size_t)(slash - item->path);
            if (previous == NULL || strncmp(previous, item->path, length + 1) != 0)
                check_work_tree(changes, arena_copy(changes->arena, item->path, length));
        }
        previous = item->path;
    }
}
