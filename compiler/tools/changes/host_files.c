/* This file walks an absolute path one name at a time, so that no symlink on it is followed. */
#include "compiler/tools/changes/host_files.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "enforcer/lib/base/system.h"

int host_open_parent(const char *path)
{
    FREEING char *const names = format_text("%s", path + 1);
    int directory = open("/", O_PATH | O_CLOEXEC);
    for (char *name = names, *slash; directory >= 0 && (slash = strchr(name, '/')) != NULL;
         name = slash + 1) {
        CLOSING const int outer = directory;
        *slash = '\0';
        directory = openat(outer, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
    }
    return directory;
}

const char *last_name(const char *path)
{
    return strrchr(path, '/') + 1;
}

int host_examine(const char *path, struct stat *status)
{
    CLOSING const int parent = host_open_parent(path);
    if (parent >= 0 && fstatat(parent, last_name(path), status, AT_SYMLINK_NOFOLLOW) == 0)
        return 0;
    *status = (struct stat){0};
    return errno == ENOENT || errno == ENOTDIR ? 0 : -1;
}
