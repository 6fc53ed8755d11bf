/*
 * This file searches a draft's upper layer for the first real change. It reads no content and
 * follows no link. The clean-up calls it with the caller's rights over files.
 */
#include "enforcer/services/cleanup/changes/dropped.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/xattr.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/formats/changes/snapshot.h"

/* A file reaches the upper layer as soon as it is opened for writing, and keeps its time there. */
static bool is_same(const struct stat *upper, const struct stat *host)
{
    return upper->st_mode == host->st_mode &&
           (S_ISDIR(upper->st_mode) ||
            (upper->st_size == host->st_size && upper->st_mtim.tv_sec == host->st_mtim.tv_sec &&
             upper->st_mtim.tv_nsec == host->st_mtim.tv_nsec));
}

/* Even `git status` rewrites the index. Staging a file also adds an object, which does count. */
static bool is_git_index(const char *path)
{
    return strcmp(strrchr(path, '/'), "/index") == 0 && strstr(path, "/.git/") != NULL;
}

/* What cannot be examined counts as a change. */
static bool differs(int upper, int host, const char *name, const char *path, int depth)
{
    DIR *listing = depth > DEPTH_MAX ? NULL : listing_open(upper, name);
    if (listing == NULL)
        return true;
    CLOSING const int outside = openat(host, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    /* The overlay marks a directory that was removed and made again. */
    bool found = fgetxattr(dirfd(listing), "user.overlay.opaque", NULL, 0) > 0;
    for (const char *child; !found && (child = listing_next(listing)) != NULL;) {
        FREEING char *const inner = format_text("%s/%s", path, child);
        struct stat new;
        struct stat old;
        found =
            !is_git_index(inner) &&
            (fstatat(dirfd(listing), child, &new, AT_SYMLINK_NOFOLLOW) < 0 ||
             fstatat(outside, child, &old, AT_SYMLINK_NOFOLLOW) < 0 || !is_same(&new, &old) ||
             (S_ISDIR(new.st_mode) && differs(dirfd(listing), outside, child, inner, depth + 1)));
    }
    found = found || errno != 0;
    closedir(listing);
    return found;
}

void dropped_report(const char *path, int upper)
{
    CLOSING const int host = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
    if (differs(upper, host, ".", path, 0))
        notice("the changes in the draft of %s were dropped; `--changes DIR` keeps them", path);
}
