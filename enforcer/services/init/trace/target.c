/*
 * This file resolves a path name by name, inside the sandbox. Init calls it with the workload's
 * user and no capability.
 */
#include "enforcer/services/init/trace/target.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"

enum {
    MOST_LINKS = 40 /* as in the kernel */
};

/* In `target->path` the root is the empty string, until the walk is over. */
struct walker {
    struct target *target;
    int links_left;
};

static bool walk_on(struct walker *walker, const char *path, bool follow);

static void go_up(char *path)
{
    char *slash = strrchr(path, '/');
    if (slash != NULL)
        *slash = '\0';
}

/* Init's /proc/self is not the caller's, so what lies in /proc is left as it was written. */
static bool go_down(struct walker *walker, const char *name, size_t length, bool follow)
{
    char *path = walker->target->path;
    const size_t used = strlen(path);
    if (used + 1 + length >= PATH_MAX)
        return false;
    (void)snprintf(path + used, PATH_MAX - used, "/%.*s", (int)length, name);
    if (!follow || path_within(path, "/proc"))
        return true;
    FREEING char *const link = allocate(PATH_MAX);
    if (readlink(path, link, PATH_MAX - 1) <= 0)
        return true;
    go_up(path);
    return walker->links_left-- > 0 && walk_on(walker, link, true);
}

static bool walk_on(struct walker *walker, const char *path, bool follow)
{
    if (*path == '/')
        walker->target->path[0] = '\0';
    for (size_t length = 0; *(path += strspn(path, "/")) != '\0'; path += length) {
        length = strcspn(path, "/");
        if (length == 2 && strncmp(path, "..", length) == 0)
            go_up(walker->target->path);
        else if ((length != 1 || *path != '.') &&
                 !go_down(walker, path, length, follow || path[length] != '\0'))
            return false;
    }
    return true;
}

static bool start_from(struct walker *walker, pid_t caller, int directory)
{
    char start[PATH_MAX] = "";
    FREEING char *const link = directory == AT_FDCWD
                                   ? format_text("/proc/%d/cwd", caller)
                                   : format_text("/proc/%d/fd/%d", caller, directory);
    if (readlink(link, start, sizeof(start) - 1) <= 0 || start[0] != '/')
        return false;
    (void)snprintf(walker->target->path, PATH_MAX, "%s", start[1] == '\0' ? "" : start);
    return true;
}

bool target_find(pid_t caller, int directory, const char *path, bool follow, struct target *target)
{
    struct walker walker = {target, MOST_LINKS};
    struct stat status;
    if (*path == '\0' || (*path != '/' && !start_from(&walker, caller, directory)) ||
        !walk_on(&walker, path, follow))
        return false;
    if (target->path[0] == '\0')
        memcpy(target->path, "/", sizeof("/"));
    target->exists = lstat(target->path, &status) == 0;
    return true;
}
