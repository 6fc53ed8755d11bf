/* This file resolves the paths that a thread names, and adds each use to the record once. */
#include "compiler/tools/learn/watch/uses.h"

#include <fcntl.h>
#include <limits.h>
#include <search.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "compiler/base/text.h"
#include "compiler/front/values/path_syntax.h"
#include "enforcer/lib/base/system.h"

static int compare_texts(const void *left, const void *right)
{
    return strcmp(left, right);
}

/* Returns whether the text is new to the set. */
static bool set_add(void **set, const char *text)
{
    return tfind(text, set, compare_texts) == NULL &&
           tsearch(format_text("%s", text), set, compare_texts) != NULL;
}

static char *read_link(const char *path)
{
    char target[PATH_MAX] = "";
    const bool found = readlink(path, target, sizeof(target) - 1) > 0 && target[0] == '/';
    return found ? format_text("%s", target) : NULL;
}

/* Drops empty and `.` components. `..` depends on the symlinks before it, so those are resolved. */
static char *tidy(const char *path)
{
    char *done = format_text("%s", "");
    while (done != NULL && *(path += strspn(path, "/")) != '\0') {
        const int length = (int)strcspn(path, "/");
        FREEING char *const before = done;
        FREEING char *const longer = format_text("%s/%.*s", before, length, path);
        if (has_suffix(longer, "/.."))
            done = realpath(longer, NULL);
        else
            done = format_text("%s", has_suffix(longer, "/.") ? before : longer);
        if (done != NULL && strcmp(done, "/") == 0)
            *done = '\0';
        path += length;
    }
    FREEING char *const whole = done;
    return whole == NULL ? NULL : format_text("%s", *whole == '\0' ? "/" : whole);
}

char *uses_locate(pid_t thread, int directory, const char *path)
{
    if (path[0] == '/')
        return tidy(path);
    FREEING char *const handle = directory == AT_FDCWD
                                     ? format_text("/proc/%d/cwd", thread)
                                     : format_text("/proc/%d/fd/%d", thread, directory);
    FREEING char *const start = read_link(handle);
    FREEING char *const joined = start == NULL ? NULL : format_text("%s/%s", start, path);
    return joined == NULL ? NULL : tidy(joined);
}

/* These lead to the process's own state, and would lead to ours from here. */
static bool is_own_state(const char *path)
{
    return path_within(path, "/proc") || path_within(path, "/dev/fd") ||
           has_prefix(path, "/dev/std");
}

/* The length of the outermost part of the path that the job made; 0 if there is none. */
static size_t made_length(const struct watcher *watcher, const char *path)
{
    FREEING char *const part = format_text("%s", path);
    size_t outermost = 0;
    for (size_t length = strlen(part); length > 1; length = path_parent_length(part, length)) {
        part[length] = '\0';
        if (tfind(part, &watcher->made, compare_texts) != NULL)
            outermost = length;
    }
    return outermost;
}

static void keep(struct watcher *watcher, struct use use, bool is_entry)
{
    const size_t made = made_length(watcher, use.path);
    size_t anchor = strlen(use.path);
    if (made > 0 || is_entry)
        anchor = path_parent_length(use.path, made > 0 ? made : anchor);
    FREEING char *const key =
        format_text("%d %zu %zu %s%s", use.kind, anchor, strlen(use.path), use.path, use.spelt);
    if (!set_add(&watcher->seen, key))
        return;

    struct arena *arena = watcher->record.arena;
    struct stat status;
    *APPEND(arena, watcher->record.uses) = (struct use){
        .kind = use.kind,
        .spelt = arena_format(arena, "%s", use.spelt),
        .path = arena_format(arena, "%s", use.path),
        .anchor = arena_copy(arena, use.path, anchor),
        .made = made > 0,
        .mode = lstat(use.path, &status) == 0 ? status.st_mode : 0,
    };
}

void uses_add(struct watcher *watcher, enum use_kind kind, const char *spelt)
{
    FREEING char *const path = is_own_state(spelt) ? NULL : realpath(spelt, NULL);
    if (path != NULL && !is_own_state(path))
        keep(watcher, (struct use){.kind = kind, .spelt = spelt, .path = path}, false);
}

void uses_add_entry(struct watcher *watcher, enum entry_change change, const char *spelt)
{
    FREEING char *const written = format_text("%.*s/", (int)(strrchr(spelt, '/') - spelt), spelt);
    FREEING char *const directory = is_own_state(spelt) ? NULL : realpath(written, NULL);
    if (directory == NULL)
        return;
    FREEING char *const path =
        format_text("%s/%s", directory[1] == '\0' ? "" : directory, path_last_component(spelt));
    if (change == ENTRY_MADE)
        set_add(&watcher->made, path);
    keep(watcher, (struct use){.kind = USE_WRITE, .spelt = spelt, .path = path}, true);
}
