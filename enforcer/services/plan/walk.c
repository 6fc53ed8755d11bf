#include "enforcer/services/plan/walk.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/host/trouble.h"
#include "enforcer/services/plan/pool.h"
#include "enforcer/services/plan/sight.h"

/* As in the kernel. */
enum {
    MOST_LINKS = 40
};

static void walk_on(struct place *place, const char *path, int *links_left);

const char *parent_of(const char *path)
{
    const size_t length = (size_t)(strrchr(path, '/') - path);
    return length == 0 ? "/" : pool_join("/", path + 1, length - 1);
}

bool is_program(const struct place *place)
{
    return S_ISREG(place->mode) && (place->mode & (S_IXUSR | S_IXGRP | S_IXOTH));
}

bool is_shut(const char *path)
{
    FREEING char *const barrier = format_text("%s", path);
    struct stat status;
    while (lstat(barrier, &status) < 0) {
        char *slash = strrchr(barrier, '/');
        if (errno != EACCES || slash == NULL || slash == barrier)
            return false;
        *slash = '\0';
    }
    struct statvfs mount;
    return access(barrier, X_OK) < 0 &&
           (status.st_uid != getuid() ||
            (statvfs(barrier, &mount) == 0 && mount.f_flag & ST_RDONLY));
}

/* Returns the target of a link. */
static const char *look(struct place *place)
{
    const struct sight sight =
        place->error == 0 ? sight_of(place->path) : (struct sight){.error = place->error};
    if (is_host_trouble(sight.error)) /* a file that was taken for absent would go unprotected */
        fail("cannot examine %s: %s", place->path, strerror(sight.error));
    place->error = sight.error;
    place->mode = sight.mode;
    place->owner = sight.owner;
    place->group = sight.group;
    return sight.target;
}

static void follow(struct place *place, const char *directory, const char *target, int *links_left)
{
    if (--*links_left < 0) {
        place->error = ELOOP;
        place->mode = 0;
        return;
    }
    const struct link link = {place->path, target, place->links};
    place->links = pool_copy(&link, sizeof(link));
    place->path = directory;
    place->mode = S_IFDIR;
    walk_on(place, link.target, links_left);
    place->dangling = place->error == ENOENT || place->error == ENOTDIR;
}

static void step(struct place *place, const char *name, size_t length, int *links_left)
{
    const char *directory = place->path;
    if (place->error == 0 && !S_ISDIR(place->mode))
        place->error = ENOTDIR;
    if (length == 2 && strncmp(name, "..", length) == 0)
        place->path = parent_of(directory);
    else if (length != 1 || name[0] != '.')
        place->path = pool_join(directory, name, length);
    place->dangling = false;
    const char *target = look(place);
    if (target != NULL)
        follow(place, directory, target, links_left);
}

static void walk_on(struct place *place, const char *path, int *links_left)
{
    if (path[0] == '/') {
        place->path = "/";
        place->mode = S_IFDIR;
        if (path[strspn(path, "/")] == '\0')
            look(place);
    }
    while (*(path += strspn(path, "/")) != '\0') {
        const size_t length = strcspn(path, "/");
        step(place, path, length, links_left);
        path += length;
    }
}

struct place walk(const struct place *start, const char *path)
{
    struct place place = path[0] == '/' ? (struct place){0} : *start;
    int links_left = MOST_LINKS;
    walk_on(&place, path, &links_left);
    return place;
}
