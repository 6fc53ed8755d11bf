#include "enforcer/run/cgroup/owned.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/random.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"

#define PREFIX "ambit-"
enum {
    ID_DIGITS = 16,
    MOST_ATTEMPTS = 100
};

static int lock(int parent, const char *name)
{
    const int directory = openat(parent, name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory < 0 || flock(directory, LOCK_EX | LOCK_NB) == 0)
        return directory;
    close_owned(&directory);
    return -1;
}

/*
 * Another run may sweep the new directory before it is locked. Then a new name is tried. Setting
 * the mode finds that out, and lets the workload read its limits whatever the launcher's umask is.
 */
int owned_make(struct owned *cgroup, const char *parent)
{
    for (int attempt = 0; attempt < MOST_ATTEMPTS; attempt++) {
        uint64_t id = 0;
        must(getrandom(&id, sizeof(id), GRND_INSECURE), "name a cgroup");
        *cgroup = (struct owned){format_text("%s/" PREFIX "%016" PRIx64, parent, id), -1};
        if (mkdir(cgroup->path, 0755) < 0)
            break;
        cgroup->directory = lock(AT_FDCWD, cgroup->path);
        if (cgroup->directory >= 0 && chmod(cgroup->path, 0755) == 0)
            return 0;
        if (errno != ENOENT && errno != EWOULDBLOCK && errno != ENODEV)
            break;
        owned_remove(cgroup);
    }
    const int error = errno;
    owned_remove(cgroup);
    errno = error;
    return -1;
}

void owned_remove(struct owned *cgroup)
{
    if (cgroup->path == NULL)
        return;
    if (rmdir(cgroup->path) < 0 && cgroup->directory >= 0 && errno != ENOENT)
        notice("cannot remove the cgroup %s: %m; the next run will", cgroup->path);
    close_owned(&cgroup->directory);
    free(cgroup->path);
    cgroup->path = NULL;
}

static bool is_ours(const char *name)
{
    const size_t start = strlen(PREFIX);
    return strncmp(name, PREFIX, start) == 0 && strlen(name) == start + ID_DIGITS &&
           strspn(name + start, "0123456789abcdef") == ID_DIGITS;
}

/* The kernel refuses to remove a cgroup that still holds a process. */
void owned_sweep(const char *parent)
{
    DIR *stream = opendir(parent);
    if (stream == NULL)
        return;
    for (const struct dirent *entry; (entry = readdir(stream)) != NULL;) {
        CLOSING const int leftover =
            is_ours(entry->d_name) ? lock(dirfd(stream), entry->d_name) : -1;
        if (leftover >= 0)
            unlinkat(dirfd(stream), entry->d_name, AT_REMOVEDIR);
    }
    closedir(stream);
}
