/*
 * This file resolves paths on the host, and records the symlinks that it follows. The planner calls
 * it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/walk.h"

#include <errno.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "enforcer/lib/base/fail.h"
#include "enforcer/lib/base/system.h"
#include "enforcer/lib/host/transient_error.h"
#include "enforcer/services/plan/lstat_cache.h"
#include "enforcer/services/plan/pool.h"

/* As in the kernel. */
enum {
    MOST_LINKS = 40
};

struct walker {
    int links_left;
    char *(*locate)(const void *context, const char *target); /* or NULL */
    const void *context;
};

static const char *image_root;

static void walk_on(struct resolved_path *resolved, const char *path, struct walker *walker);

void walk_set_image(const char *root)
{
    image_root = root;
}

bool walk_is_in_image(const char *path)
{
    return image_root != NULL && path_within(path, image_root);
}

const char *parent_of(const char *path)
{
    const size_t length = (size_t)(strrchr(path, '/') - path);
    return length == 0 ? "/" : pool_join("/", path + 1, length - 1);
}

char *abridged_path(const char *path)
{
    enum {
        KEPT = 300
    };
    const size_t length = strlen(path);
    return length <= 3 * (size_t)KEPT ? format_text("%s", path)
                                      : format_text("%.*s...%s", KEPT, path, path + length - KEPT);
}

bool is_program(const struct resolved_path *resolved)
{
    return S_ISREG(resolved->mode) && (resolved->mode & (S_IXUSR | S_IXGRP | S_IXOTH));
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
static const char *look(struct resolved_path *resolved)
{
    const struct lstat_result result = resolved->error == 0
                                           ? lstat_cached(resolved->path)
                                           : (struct lstat_result){.error = resolved->error};
    if (is_transient_error(
            result.error)) /* a file that was taken for absent would go unprotected */
        fail("cannot examine %s: %s", resolved->path, strerror(result.error));
    resolved->error = result.error;
    resolved->mode = result.mode;
    resolved->owner = result.owner;
    resolved->group = result.group;
    return result.target;
}

static void follow(struct resolved_path *resolved, const char *directory, const char *target,
                   struct walker *walker)
{
    if (--walker->links_left < 0) {
        resolved->error = ELOOP;
        resolved->mode = 0;
        return;
    }
    const struct followed_link link = {resolved->path, target, resolved->links};
    resolved->links = pool_copy(&link, sizeof(link));
    resolved->path = directory;
    resolved->mode = S_IFDIR;
    FREEING char *const located =
        *target == '/' && walker->locate != NULL ? walker->locate(walker->context, target) : NULL;
    if (located == NULL && *target == '/' && walk_is_in_image(link.path)) {
        resolved->path = image_root;
        target += strspn(target, "/");
    }
    walk_on(resolved, located != NULL ? located : target, walker);
    resolved->dangling = resolved->error == ENOENT || resolved->error == ENOTDIR;
}

static void step(struct resolved_path *resolved, const char *name, size_t length,
                 struct walker *walker)
{
    const char *directory = resolved->path;
    if (resolved->error == 0 && !S_ISDIR(resolved->mode))
        resolved->error = ENOTDIR;
    if (length == 2 && strncmp(name, "..", length) == 0)
        resolved->path = image_root != NULL && strcmp(directory, image_root) == 0
                             ? directory
                             : parent_of(directory);
    else if (length != 1 || name[0] != '.')
        resolved->path = pool_join(directory, name, length);
    resolved->dangling = false;
    const char *target = look(resolved);
    if (target != NULL)
        follow(resolved, directory, target, walker);
}

static void walk_on(struct resolved_path *resolved, const char *path, struct walker *walker)
{
    if (path[0] == '/') {
        resolved->path = "/";
        resolved->mode = S_IFDIR;
        if (path[strspn(path, "/")] == '\0')
            look(resolved);
    }
    while (*(path += strspn(path, "/")) != '\0') {
        const size_t length = strcspn(path, "/");
        step(resolved, path, length, walker);
        path += length;
    }
}

struct resolved_path walk_locating(const struct resolved_path *start, const char *path,
                                   char *(*locate)(const void *context, const char *target),
                                   const void *context)
{
    struct resolved_path resolved = path[0] == '/' ? (struct resolved_path){0} : *start;
    walk_on(&resolved, path, &(struct walker){MOST_LINKS, locate, context});
    return resolved;
}

struct resolved_path walk(const struct resolved_path *start, const char *path)
{
    return walk_locating(start, path, NULL, NULL);
}
