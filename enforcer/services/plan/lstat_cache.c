/*
 * This file calls `lstat` and `readlink`, and keeps the answers in a small hash table. The planner
 * calls it with the caller's right to read files, and `ambit` with its user's.
 */
#include "enforcer/services/plan/lstat_cache.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/lib/base/system.h"
#include "enforcer/services/plan/pool.h"

enum {
    SLOTS = 251,
    HASHED_END = 32 /* bytes; the paths of an image all start alike */
};

struct cache_entry {
    const char *path;
    struct lstat_result result;
};

static struct cache_entry cache[SLOTS];
static bool enabled;

/* The kernel takes no path of PATH_MAX bytes or more, so such a path is followed in parts. */
static struct lstat_result lstat_uncached(int directory, const char *path)
{
    struct stat status;
    const char *cut = strnlen(path, PATH_MAX) < PATH_MAX ? NULL : memrchr(path, '/', PATH_MAX - 1);
    if (cut != NULL && cut != path) {
        FREEING char *const head = format_text("%.*s", (int)(cut - path), path);
        CLOSING const int inner = openat(directory, head, O_PATH | O_DIRECTORY | O_CLOEXEC);
        return inner < 0 ? (struct lstat_result){.error = errno} : lstat_uncached(inner, cut + 1);
    }
    if (fstatat(directory, path, &status, AT_SYMLINK_NOFOLLOW) < 0)
        return (struct lstat_result){.error = errno};
    struct lstat_result result = {0, status.st_mode, status.st_uid, status.st_gid, NULL};
    if (!S_ISLNK(status.st_mode))
        return result;
    char target[PATH_MAX];
    const ssize_t length = readlinkat(directory, path, target, sizeof(target) - 1);
    if (length < 0)
        return (struct lstat_result){.error = errno};
    target[length] = '\0';
    result.target = pool_text(target);
    return result;
}

struct lstat_result lstat_cached(const char *path)
{
    if (!enabled)
        return lstat_uncached(AT_FDCWD, path);
    uint32_t hash = 0;
    const size_t length = strlen(path);
    for (const char *next = path + (length > HASHED_END ? length - HASHED_END : 0); *next != '\0';
         next++)
        hash = hash * 31 + (unsigned char)*next;
    struct cache_entry *entry = &cache[hash % SLOTS];
    if (entry->path == NULL || strcmp(entry->path, path) != 0)
        *entry = (struct cache_entry){path, lstat_uncached(AT_FDCWD, path)};
    return entry->result;
}

void lstat_cache_enable(bool on)
{
    if (on)
        memset(cache, 0, sizeof(cache));
    enabled = on;
}
