#include "enforcer/services/plan/sight.h"

#include <errno.h>
#include <limits.h>
#include <stdint.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "enforcer/services/plan/pool.h"

enum {
    SLOTS = 127
};

struct memory {
    const char *path;
    struct sight sight;
};

static struct memory memories[SLOTS];
static bool remembering;

static struct sight look_at(const char *path)
{
    struct stat status;
    if (lstat(path, &status) < 0)
        return (struct sight){.error = errno};
    struct sight sight = {0, status.st_mode, status.st_uid, status.st_gid, NULL};
    if (!S_ISLNK(status.st_mode))
        return sight;
    char target[PATH_MAX];
    const ssize_t length = readlink(path, target, sizeof(target) - 1);
    if (length < 0)
        return (struct sight){.error = errno};
    target[length] = '\0';
    sight.target = pool_text(target);
    return sight;
}

struct sight sight_of(const char *path)
{
    if (!remembering)
        return look_at(path);
    uint32_t hash = 0;
    for (const char *next = path; *next != '\0'; next++)
        hash = hash * 31 + (unsigned char)*next;
    struct memory *memory = &memories[hash % SLOTS];
    if (memory->path == NULL || strcmp(memory->path, path) != 0)
        *memory = (struct memory){path, look_at(path)};
    return memory->sight;
}

void sight_remember(bool on)
{
    if (on)
        memset(memories, 0, sizeof(memories));
    remembering = on;
}
