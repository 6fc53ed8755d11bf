/*
 * This file parses /proc/self/cgroup. The planner calls it, and so does any service that explains a
 * spent quota; it only reads.
 */
#include "enforcer/lib/host/own_cgroup.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/host/transient_error.h"

static bool lists(const char *controllers, const char *controller)
{
    FREEING char *const list = format_text(",%s,", controllers);
    FREEING char *const word = format_text(",%s,", controller);
    return strstr(list, word) != NULL;
}

/* Each line is `ID:CONTROLLERS:PATH`, and version 2 comes last. */
struct own_cgroup own_cgroup_find(const char *controller)
{
    static const char *lines; /* no service changes its cgroups */
    if (lines == NULL)
        lines = read_text_at(AT_FDCWD, "/proc/self/cgroup");
    if (lines == NULL && is_transient_error(errno))
        fail("cannot look for the launcher's cgroups: %m");
    FREEING char *const text = format_text("%s", lines == NULL ? "" : lines);
    for (char *rest = text, *path; (path = strsep(&rest, "\n")) != NULL;) {
        strsep(&path, ":");
        const char *controllers = strsep(&path, ":");
        if (path == NULL || (*controllers != '\0' && !lists(controllers, controller)))
            continue;
        /* A cgroup outside this process's cgroup namespace has no path. Its root stands in. */
        const char *below = strcmp(path, "/") == 0 || path_within(path, "/..") ? "" : path;
        return (struct own_cgroup){format_text("%s", controllers),
                                   *controllers == '\0'
                                       ? format_text(CGROUP_MOUNTS "%s", below)
                                       : format_text(CGROUP_MOUNTS "/%s%s", controller, below)};
    }
    return (struct own_cgroup){NULL, NULL};
}

void own_cgroup_free(const struct own_cgroup *cgroup)
{
    free(cgroup->controllers);
    free(cgroup->directory);
}

bool own_cgroup_climb(char *directory)
{
    *strrchr(directory, '/') = '\0';
    return path_within(directory, CGROUP_MOUNTS);
}
